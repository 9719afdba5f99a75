function f
input x0 16 4
input x1 1 4
t0 = max x0 x1
output t0
