# Two element-wise layers of a model. N is the --size of the command line.

# Normalises with stored statistics, then adds the residual.
function normalise
input x 24N 64
input residual 24N 64
input mean 1 64
input inverse_deviation 1 64
input gain 1 64
input bias 1 64
centred = sub x mean
unit = mul centred inverse_deviation
stretched = mul unit gain
shifted = add stretched bias
y = add shifted residual
output y

# A Gaussian gate, as a front end emits it: with a repeated product and a chain of factors.
function gate
input x 8N 64
input value 8N 64
input centre 1 64
input floor 1 64
distance = sub x centre
square = mul distance distance
halved = scale square 0.5
negated = scale halved -1
weight = exp negated
gated = mul weight value
again = mul value weight
doubled = add gated again
y = max doubled floor
output y
