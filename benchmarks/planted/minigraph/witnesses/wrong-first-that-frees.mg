function f
input x1 1 4
input x2 8 4
t3 = sub x2 x1
t4 = add t3 t3
t5 = sub x1 x2
t6 = max t4 x1
t7 = exp t6
t8 = add t4 x1
t9 = exp x2
t10 = neg t8
t11 = add t9 t4
output x2
output t6
output t7
output t11
