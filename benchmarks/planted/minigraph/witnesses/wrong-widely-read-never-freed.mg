function f
input x0 1 1
input x1 1 1
input x2 272 1
t0 = sub x1 x2
t1 = sub x2 t0
t2 = add x1 x2
t3 = sub t1 t2
t4 = mul t0 t2
t5 = sub t1 t0
t6 = mul t2 t3
t7 = add t3 t5
output t6
output t7
output x2
