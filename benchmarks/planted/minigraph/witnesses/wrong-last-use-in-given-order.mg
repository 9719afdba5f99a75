function f
input x0 16 1
t0 = max x0 x0
output t0
output x0
