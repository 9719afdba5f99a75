function f
input x1 16 4
t2 = add x1 x1
output x1
output t2
