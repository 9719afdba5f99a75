function f
input x0 1 4
t0 = neg x0
t1 = add t0 x0
output t1
