# size 2049
function f
input x 1N 4
output x
