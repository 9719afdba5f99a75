function f
input x1 1 4
input x2 8 4
t3 = neg x2
t4 = add x1 x2
output t4
function g
input x1 8 4
input x2 1 4
t3 = neg x2
t4 = add x1 x2
output t4
