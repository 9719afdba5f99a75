function f
input x1 1 4
t2 = neg x1
output x1
output t2
