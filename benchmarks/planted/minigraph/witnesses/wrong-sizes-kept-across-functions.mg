function f
input x1 16 4
input x2 1 4
t3 = max x1 x2
output x2
output t3
function g
input x1 1 4
input x2 8 4
t3 = max x1 x2
output x2
output t3
