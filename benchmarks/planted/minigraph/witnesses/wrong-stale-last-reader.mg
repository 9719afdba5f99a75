function f
input x1 1 4
t2 = sub x1 x1
t3 = mul t2 x1
t4 = max t3 t2
output t2
output t4
