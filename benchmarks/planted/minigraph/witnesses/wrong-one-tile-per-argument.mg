function f
input x1 12 4
t2 = exp x1
output t2
