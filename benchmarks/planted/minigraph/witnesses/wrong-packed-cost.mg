function f
input a 8 4
input b 8 4
a0 = scale a 2
output a0
a1 = scale a 3
output a1
a2 = scale a 4
output a2
a3 = scale a 5
output a3
a4 = scale a 6
output a4
a5 = scale a 7
output a5
a6 = scale a 8
output a6
a7 = scale a 9
output a7
a8 = scale a 10
output a8
a9 = scale a 11
output a9
a10 = scale a 12
output a10
a11 = scale a 13
output a11
a12 = scale a 14
output a12
a13 = scale a 15
output a13
a14 = scale a 16
output a14
b0 = scale b 2
output b0
b1 = scale b 3
output b1
b2 = scale b 4
output b2
b3 = scale b 5
output b3
b4 = scale b 6
output b4
b5 = scale b 7
output b5
b6 = scale b 8
output b6
b7 = scale b 9
output b7
b8 = scale b 10
output b8
b9 = scale b 11
output b9
b10 = scale b 12
output b10
b11 = scale b 13
output b11
b12 = scale b 14
output b12
b13 = scale b 15
output b13
b14 = scale b 16
output b14
b15 = scale b 17
output b15
