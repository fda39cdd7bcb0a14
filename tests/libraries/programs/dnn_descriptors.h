// Descriptors give back what they were given.

#include "dnn_tensor.h"

#define FOUR(list) &list[0], &list[1], &list[2], &list[3]

static void tensor_descriptors() {
  const Sizes given = {2, 3, 4, 5}, channels_last = {60, 1, 15, 3}, spaced = {240, 80, 10, 2};
  Sizes sizes(4), strides(4);
  cudnnTensorDescriptor_t tensor;
  cudnnDataType_t type;
  int rank = 0;
  size_t bytes = 0;
  OK(cudnnCreateTensorDescriptor(&tensor));
  OK(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NHWC, CUDNN_DATA_HALF, 2, 3, 4, 5));
  OK(cudnnGetTensor4dDescriptor(tensor, &type, FOUR(sizes), FOUR(strides)) | cudnnGetTensorSizeInBytes(tensor, &bytes));
  EXPECT(type == CUDNN_DATA_HALF && sizes == given && strides == channels_last && bytes == 240);
  OK(cudnnSetTensor4dDescriptorEx(tensor, CUDNN_DATA_DOUBLE, 2, 3, 4, 5, 240, 80, 10, 2));
  OK(cudnnGetTensorNdDescriptor(tensor, 4, &type, &rank, sizes.data(), strides.data()));
  EXPECT(type == CUDNN_DATA_DOUBLE && rank == 4 && sizes == given && strides == spaced);
  OK(cudnnSetTensorNdDescriptorEx(tensor, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, 4, given.data()));
  OK(cudnnGetTensorNdDescriptor(tensor, 4, &type, &rank, sizes.data(), strides.data()));
  EXPECT(type == CUDNN_DATA_FLOAT && strides == channels_last);

  cudnnFilterDescriptor_t filter;
  cudnnTensorFormat_t format;
  OK(cudnnCreateFilterDescriptor(&filter));
  OK(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_HALF, CUDNN_TENSOR_NHWC, 2, 3, 4, 5));
  OK(cudnnGetFilter4dDescriptor(filter, &type, &format, FOUR(sizes)) | cudnnGetFilterSizeInBytes(filter, &bytes));
  EXPECT(type == CUDNN_DATA_HALF && format == CUDNN_TENSOR_NHWC && sizes == given && bytes == 240);
  OK(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 5, 4, 3, 2));
  OK(cudnnGetFilterNdDescriptor(filter, 4, &type, &format, &rank, sizes.data()));
  EXPECT(type == CUDNN_DATA_FLOAT && format == CUDNN_TENSOR_NCHW && rank == 4 && sizes == Sizes{5, 4, 3, 2});
}

static void layer_descriptors() {
  cudnnConvolutionDescriptor_t convolution;
  cudnnConvolutionMode_t mode;
  cudnnDataType_t type;
  cudnnMathType_t math;
  Sizes paddings(2), strides(2), dilations(2), sizes(4);
  int rank = 0, groups = 0;
  OK(cudnnCreateConvolutionDescriptor(&convolution));
  OK(cudnnSetConvolution2dDescriptor(convolution, 1, 2, 3, 4, 5, 6, CUDNN_CONVOLUTION, CUDNN_DATA_DOUBLE));
  OK(cudnnSetConvolutionGroupCount(convolution, 7) | cudnnSetConvolutionMathType(convolution, CUDNN_TENSOR_OP_MATH));
  OK(cudnnGetConvolutionNdDescriptor(convolution, 2, &rank, paddings.data(), strides.data(), dilations.data(), &mode, &type));
  OK(cudnnGetConvolutionGroupCount(convolution, &groups) | cudnnGetConvolutionMathType(convolution, &math));
  EXPECT(rank == 2 && paddings == Sizes{1, 2} && strides == Sizes{3, 4} && dilations == Sizes{5, 6});
  EXPECT(mode == CUDNN_CONVOLUTION && type == CUDNN_DATA_DOUBLE && groups == 7 && math == CUDNN_TENSOR_OP_MATH);

  cudnnActivationDescriptor_t activation;
  cudnnActivationMode_t function;
  cudnnNanPropagation_t nan;
  double ceiling = 0;
  OK(cudnnCreateActivationDescriptor(&activation));
  OK(cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_CLIPPED_RELU, CUDNN_NOT_PROPAGATE_NAN, 6));
  OK(cudnnGetActivationDescriptor(activation, &function, &nan, &ceiling));
  EXPECT(function == CUDNN_ACTIVATION_CLIPPED_RELU && nan == CUDNN_NOT_PROPAGATE_NAN && ceiling == 6);

  cudnnPoolingDescriptor_t pooling;
  Tensor x(F32, {2, 3, 11, 9});
  const int window[] = {3, 2}, padding[] = {1, 0}, stride[] = {2, 3};
  OK(cudnnCreatePoolingDescriptor(&pooling));
  OK(cudnnSetPoolingNdDescriptor(pooling, CUDNN_POOLING_MAX, CUDNN_PROPAGATE_NAN, 2, window, padding, stride));
  OK(cudnnGetPooling2dForwardOutputDim(pooling, x.as_tensor, FOUR(sizes)));
  EXPECT(sizes == Sizes{2, 3, 6, 3});
}

static void descriptors() {
  tensor_descriptors();
  layer_descriptors();
  char message[] = "unterminated";
  cudnnGetLastErrorString(message, 4);
  EXPECT(strlen(message) < 4 && !strcmp(message + 4, "rminated"));
}
