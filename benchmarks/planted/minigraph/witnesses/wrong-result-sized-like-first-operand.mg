function f
input x0 8 4
input x1 8 4
input x2 1 4
t0 = sub x2 x1
output t0
output x1
