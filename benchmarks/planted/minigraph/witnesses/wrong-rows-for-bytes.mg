function f
input x1 16 4
input x2 16 4
t3 = exp x2
output x1
output t3
input x6 8 16
t7 = exp x6
output t7
