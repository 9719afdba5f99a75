function f
input x 8 4
a = exp x
b = exp x
output a
output b
