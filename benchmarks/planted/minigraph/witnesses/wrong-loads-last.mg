function f
input x1 16 4
t2 = neg x1
t3 = sub x1 x1
output t2
output t3
