# What `passgate audit` knows of ONNX operators on Ascend.

# ATC's manual promises the first range. Most of its open parsers register the second.
promised_opsets: [11, 18]
parsed_opsets: [8, 18]

# Registrations in hicann/ops-nn e5c3fa9327ea, ops-math c41933244c31, ops-cv 6ae87653464d and ge ffdcbc9f7496.
# ATC looks a parser up by the model's exact opset, so one that is not listed here is refused.
parsers:
  - opsets: [8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18]
    operators:
      [ArgMax, ArgMin, AveragePool, BatchNormalization, Cast, Celu, Clip, Concat, ConstantOfShape, Conv,
       ConvTranspose, CumSum, DepthToSpace, Einsum, Elu, EyeLike, Flatten, GRU, Gather, GatherElements, GatherND,
       Gemm, GlobalLpPool, GlobalMaxPool, HardSigmoid, Hardmax, If, InstanceNormalization, LRN, LSTM, LeakyRelu,
       LogSoftmax, LpNormalization, LpPool, MatMul, Max, MaxPool, MaxRoiPool, Mean, Min, Multinomial, Pad,
       RandomNormal, RandomNormalLike, RandomUniform, RandomUniformLike, ReduceLogSum, ReduceLogSumExp, ReduceMax,
       ReduceMean, ReduceMin, ReduceProd, ReduceSum, ReduceSumSquare, Reshape, RoiAlign, ScatterND, Selu, Shape,
       Size, Slice, Softmax, SpaceToDepth, Split, Squeeze, Sum, TopK, Transpose, Unsqueeze, Xor]
  - opsets: [11, 12, 13, 14, 15, 16, 17, 18]
    operators:
      [BitShift, ConcatFromSequence, ScatterElements, SequenceAt, SequenceConstruct, SequenceEmpty, SequenceErase,
       SequenceInsert, SequenceLength, SplitToSequence, Unique]
  - opsets: [10, 11, 12, 13, 14, 15, 16, 17, 18]
    operators: [IsInf, Mod, NonMaxSuppression, Resize, ReverseSequence, ThresholdedRelu]
  - opsets: [9, 10, 11, 12, 13, 14, 15, 16, 17, 18]
    operators: [Compress, MeanVarianceNormalization, NonZero, OneHot, Shrink]
  - opsets: [18]
    operators: [Col2Im, Mish]
  - opsets: [8, 9, 10, 11, 12, 13, 14, 15, 16, 17]
    operators: [ReduceL1, ReduceL2]
  - opsets: [15, 16, 17, 18]
    operators: [Bernoulli]
  - opsets: [11, 16, 17, 18]
    operators: [GridSample]
  - opsets: [17, 18]
    operators: [LayerNormalization]
  - opsets: [9, 11, 12, 13, 14, 15, 16, 17, 18]
    operators: [MaxUnpool]
  - opsets: [9, 10, 11]
    operators: [Scatter]
  - opsets: [12, 13, 14, 15, 16, 17, 18]
    operators: [SoftmaxCrossEntropyLoss]
  - opsets: [14, 15, 16, 17, 18]
    operators: [Trilu]
  - opsets: [8, 9, 11, 12, 13, 14, 15, 16]
    operators: [Upsample]

# Named by an older edition of the manual. Their parsers are not public.
in_manual:
  [Abs, Acos, Acosh, Add, And, Asin, Asinh, Atan, Atanh, Ceil, Constant, Cos, Cosh, Det, Div, Dropout, Equal, Erf,
   Exp, Expand, Floor, GlobalAveragePool, Greater, GreaterOrEqual, HardSwish, Identity, Less, LessOrEqual, Log, Mul,
   Neg, Not, Or, PRelu, Pow, Range, Reciprocal, Relu, Round, Sigmoid, Sign, Sin, Sinh, Softplus, Softsign, Sqrt,
   Sub, Tanh, TfIdfVectorizer, Tile, Where]

# Huawei's own operators, which its parsers take in the standard domain.
vendor:
  [AdaCast, AdaptiveAvgPool2d, AdaptiveMaxPool2d, AscendAntiQuant, AscendDequant, AscendDequantS16, AscendQuant,
   AscendRequant, AscendRequantS16, BasicGRUInplaceFillWindowCache, BasicLSTMInplaceFillWindowCache, BatchMatMul,
   BatchMultiClassNMS, BoundingBoxDecode, Bucketize, Col2im, Corr, DeformableConv2D, DeformableOffsets, DynSeqOuter,
   GridSample3D, GridSampleV2, GroupNormRelu, Int8Conv, Int8ConvRelu, Int8Dequantize, Int8FC,
   Int8GivenIntTensorFill, Int8Quantize, Int8Transpose, LSTMP, MovingSumWithSigmoid, NMSRotated, PSROIPooling,
   PhonyConcat, PhonySplit, QuantBatchMatMul, RepeatWithPad, RoiAlignRotated, RoiExtractor, SparseToDense,
   TransArgb, Yolo, YoloPreDetection, YoloV3DetectionOutputV2, YoloV5DetectionOutput, YoloxBoundingBoxDecode]

# No parser is public, and a user has reported that ATC refuses it.
seen_refused: [MatMulInteger]

remedies:
  - operators:
      [ConvInteger, DequantizeLinear, DynamicQuantizeLinear, MatMulInteger, QLinearConv, QLinearMatMul, QuantizeLinear]
    remedy: Start from the float model, and quantize it with Ascend's tools, which write AscendQuant and AscendDequant.
  - operators: [Loop, Scan, RNN, SequenceMap]
    remedy: Unroll it when you export, or run the loop on the host.

# From the operator pages for the 310P and the manual's pooling pages. They are partial, so this is too.
ai_cpu:
  always: [Det, Unique]
  unless_input:
    CumSum: [float16, float32, int32]
  with_int64_output: [NonZero]
  pools: {operators: [MaxPool, AveragePool], stride: 63, side: 255, area: 256}

# Operators with SIMT kernels for the 950 (hicann/ops-nn). Gather's cut-offs lie from 218 to 2048 bytes a row.
irregular: [Gather, GatherElements, GatherND, GridSample, Resize, Scatter, ScatterElements, ScatterND]
simt_row_bytes: [218, 2048]

# The groups below are passgate's own.
cube:
  [Attention, BatchMatMul, Conv, ConvInteger, ConvTranspose, DeformConv, FusedConv, FusedGemm, FusedMatMul, GRU, Gemm,
   LSTM, MatMul, MatMulInteger, QLinearConv, QLinearMatMul, RNN]
views: [Dropout, Flatten, Identity, Reshape, Shape, Size, Squeeze, Unsqueeze]
copies: [Concat, DepthToSpace, Expand, Pad, Slice, SpaceToDepth, Split, Tile, Transpose]
elementwise:
  [Abs, Add, BatchNormalization, Cast, Clip, Div, Elu, Erf, Exp, Gelu, HardSigmoid, HardSwish, LeakyRelu, Log, Max, Min,
   Mish, Mul, Neg, PRelu, Pow, Reciprocal, Relu, Selu, Sigmoid, Softplus, Sqrt, Sub, Sum, Tanh, Where]

roofline:
  # A core's MACs in a cycle. float32 is about a quarter of float16 on A2 and A3, and is taken to be so elsewhere.
  cube_macs: {float16: 4096, bfloat16: 4096, float32: 1024, int8: 8192, float8: 8192, int4: 16384}
  vector_bytes: 256
  # Ascend/msmodeling's figures for A2. Its authors call the fixed costs unconfirmed.
  compute_share: 0.7
  bandwidth_share: 0.6
  cube_microseconds: 5
  other_microseconds: 2
