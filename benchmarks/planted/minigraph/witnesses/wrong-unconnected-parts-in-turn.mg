function f
input x0 9 1
t0 = add x0 x0
output t0
