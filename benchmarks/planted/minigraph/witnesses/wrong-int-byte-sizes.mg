function f
input x0 8 16777216
input x1 8 16777216
input x2 8 16777216
input x3 8 16777216
input x4 8 16777216
input x5 8 16777216
input x6 8 16777216
input x7 8 16777216
input x8 8 16777216
s1 = add x0 x1
s2 = add s1 x2
s3 = add s2 x3
s4 = add s3 x4
s5 = add s4 x5
s6 = add s5 x6
s7 = add s6 x7
s8 = add s7 x8
p0 = mul s8 x0
p1 = mul p0 x1
p2 = mul p1 x2
p3 = mul p2 x3
p4 = mul p3 x4
p5 = mul p4 x5
p6 = mul p5 x6
p7 = mul p6 x7
p8 = mul p7 x8
output p8
e = exp s6
output e
