function f
input x0 1 64
input x1 8 64
input x2 1 64
t0 = mul x2 x1
t1 = add x2 t0
t2 = mul x0 x1
t3 = sub x2 t1
t4 = sub x2 t0
t5 = sub t1 x1
t6 = max t5 t2
output t4
output t5
output t6
