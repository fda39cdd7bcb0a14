// cuDNN's recurrent layers, dropout, reductions, CTC loss, spatial transformers and LRN.

#include "dnn_recurrent.h"

static void dropout() {
  Tensor x(F32, {4, 5, 10, 50}), y(F32, x.sizes), dy(F32, x.sizes), dx(F32, x.sizes);
  for (auto &value : x.expected) value += 2;
  x.upload();
  cudnnDropoutDescriptor_t first, second;
  size_t bytes = 0;
  OK(cudnnCreateDropoutDescriptor(&first) | cudnnCreateDropoutDescriptor(&second) | cudnnDropoutGetReserveSpaceSize(x.as_tensor, &bytes));
  OK(cudnnSetDropoutDescriptor(first, handle, 0.25, generator(), generator_bytes(), 11));
  auto forward = [&](cudnnDropoutDescriptor_t dropout) { OK(cudnnDropoutForward(handle, dropout, TENSOR(x), TENSOR(y), workspace(), bytes)); };
  // Checks y and dx, and returns the mask.
  auto check = [&] {
    OK(cudaDeviceSynchronize());
    OK(cudnnDropoutBackward(handle, first, TENSOR(dy), TENSOR(dx), workspace(), bytes));
    std::vector<bool> kept;
    for (Number value : y.download()) kept.push_back(value != 0.0);
    for (size_t i = 0; i < kept.size(); i++) y[i] = x[i] * (kept[i] / 0.75), dx[i] = dy[i] * (kept[i] / 0.75);
    // The deviation of the count is 43.
    EXPECT(y.matches() && dx.matches() && abs(std::count(kept.begin(), kept.end(), true) - 7500) < 200);
    return kept;
  };
  auto are_independent = [](const std::vector<bool> &a, const std::vector<bool> &b) {
    int both = 0;
    for (size_t i = 0; i < a.size(); i++) both += a[i] && b[i];
    return abs(both - 5625) < 250;
  };
  const auto one = (forward(first), check()), two = (forward(first), check());
  OK(cudnnSetDropoutDescriptor(first, handle, 0.25, generator(), generator_bytes(), 11));
  EXPECT(are_independent(one, two) && (forward(first), check()) == one);
  OK(cudnnRestoreDropoutDescriptor(second, handle, 0.25, generator(), generator_bytes(), 11));
  EXPECT((forward(second), check()) == two);
  float probability;
  void *state;
  unsigned long long seed;
  OK(cudnnGetDropoutDescriptor(second, handle, &probability, &state, &seed));
  EXPECT(probability == 0.25 && state == generator() && seed == 11);

  about("each launch of a graph makes a new mask");
  cudaStream_t stream = new_stream();
  OK(cudnnSetStream(handle, stream));
  y.upload(), y.expected = y.download();
  auto graph = capture(stream, y, [&] { forward(first); });
  const auto three = (cudaGraphLaunch(graph, stream), check());
  EXPECT(are_independent(three, (cudaGraphLaunch(graph, stream), check())));
  OK(cudnnSetStream(handle, nullptr) | cudnnDestroyDropoutDescriptor(first) | cudnnDestroyDropoutDescriptor(second));
}

static void reduce(const Type &type, cudnnReduceTensorOp_t operation, Sizes sizes, Sizes kept, bool channels_last = false, bool has_nan = false) {
  about("reduction %d of %d elements to %d, in %s", operation, product(sizes), product(kept), type.name);
  const bool picks = operation == CUDNN_REDUCE_TENSOR_MIN || operation == CUDNN_REDUCE_TENSOR_MAX || operation == CUDNN_REDUCE_TENSOR_AMAX;
  const bool multiplies = operation == CUDNN_REDUCE_TENSOR_MUL || operation == CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS;
  Tensor a(type, sizes, channels_last), c(type, kept), total(F64, kept), where(F64, kept), seen(F64, kept);
  Array indices(I32, product(kept));
  a[0] = 0, a[7] = has_nan ? NAN : 0.5, a.upload();
  cudnnReduceTensorDescriptor_t how;
  size_t index_bytes = 0, bytes = 0;
  const auto compute = type.part_bytes == 8 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
  OK(cudnnCreateReduceTensorDescriptor(&how));
  OK(cudnnSetReduceTensorDescriptor(how, operation, compute, CUDNN_PROPAGATE_NAN, cudnnReduceTensorIndices_t(picks), CUDNN_32BIT_INDICES));
  OK(cudnnGetReductionIndicesSize(handle, how, a.as_tensor, c.as_tensor, &index_bytes) | cudnnGetReductionWorkspaceSize(handle, how, a.as_tensor, c.as_tensor, &bytes));
  EXPECT(index_bytes == 4u * picks * product(kept));
  OK(cudnnReduceTensor(handle, how, indices, index_bytes, workspace(), bytes, c.factor(2), TENSOR(a), c.factor(0.5), TENSOR(c)));
  total.fill(multiplies), seen.scale(0);
  each(sizes, [&](Sizes &at) {
    const bool is_absolute = operation == CUDNN_REDUCE_TENSOR_AMAX || operation == CUDNN_REDUCE_TENSOR_NORM1;
    double value = is_absolute ? fabs(a(at)) : a(at), &all = total(at), place = seen(at)++;
    if (multiplies) all *= value == 0 && operation == CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS ? 1 : value;
    else if (!picks) all += operation == CUDNN_REDUCE_TENSOR_NORM2 ? value * value : value;
    else if (place == 0 || std::isnan(value) || (operation == CUDNN_REDUCE_TENSOR_MIN ? value < all : value > all)) all = value, where(at) = place;
  });
  each(kept, [&](Sizes &at) {
    c(at) = c(at) / 2 + 2 * (operation == CUDNN_REDUCE_TENSOR_AVG ? total(at) / seen(at) : operation == CUDNN_REDUCE_TENSOR_NORM2 ? sqrt(total(at)) : total(at));
  });
  if (picks) indices.expected = where.expected;
  EXPECT(c.matches(8)), EXPECT(indices.matches());
  cudnnReduceTensorOp_t got;
  cudnnDataType_t code;
  cudnnNanPropagation_t nan;
  cudnnReduceTensorIndices_t wanted;
  cudnnIndicesType_t width;
  OK(cudnnGetReduceTensorDescriptor(how, &got, &code, &nan, &wanted, &width) | cudnnDestroyReduceTensorDescriptor(how));
  EXPECT(got == operation && code == compute && nan == CUDNN_PROPAGATE_NAN && wanted == picks && width == CUDNN_32BIT_INDICES);
}

static void reductions() {
  for (int operation = 0; operation <= CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS; operation++) reduce(F32, cudnnReduceTensorOp_t(operation), {2, 3, 4, 2}, {1, 3, 1, 2});
  reduce(F16, CUDNN_REDUCE_TENSOR_AVG, {2, 3, 20, 21}, {2, 3, 1, 1}, true);
  reduce(F32, CUDNN_REDUCE_TENSOR_MAX, {2, 3, 20, 21}, {2, 1, 1, 1}, false, true);
  // These are cut into slices.
  reduce(F64, CUDNN_REDUCE_TENSOR_NORM2, {3, 7, 31, 33}, {1, 1, 1, 1});
  reduce(F32, CUDNN_REDUCE_TENSOR_MIN, {1, 131, 1, 70}, {1, 1, 1, 70});
}

static void respond(const Type &type, int window, bool channels_last) {
  about("LRN over %d channels in %s", window, type.name);
  const Sizes sizes = {2, 6, 2, 3};
  Tensor x(type, sizes, channels_last), y(type, sizes, channels_last), dy(type, sizes, channels_last), dx(type, sizes, channels_last);
  cudnnLRNDescriptor_t lrn;
  OK(cudnnCreateLRNDescriptor(&lrn) | cudnnSetLRNDescriptor(lrn, window, 3, 0.75, 1.5));
  OK(cudnnLRNCrossChannelForward(handle, lrn, CUDNN_LRN_CROSS_CHANNEL_DIM1, y.factor(1), TENSOR(x), y.factor(0), TENSOR(y)));
  OK(cudnnLRNCrossChannelBackward(handle, lrn, CUDNN_LRN_CROSS_CHANNEL_DIM1, y.factor(2), TENSOR(y), TENSOR(dy), TENSOR(x), y.factor(0), TENSOR(dx)));
  auto loss = [&] {
    each(sizes, [&](Sizes &at) {
      double squares = 0;
      for (Sizes other = {at[0], at[1] - (window - 1) / 2, at[2], at[3]}; other[1] <= at[1] + window / 2; other[1]++)
        if (x.has(other)) squares += x(other) * x(other);
      y(at) = x(at) / pow(1.5 + 3 * squares / window, 0.75);
    });
    return 2 * dot(y.expected, dy.expected);
  };
  differentiate(x.expected, dx.expected, loss), loss();
  EXPECT(y.matches(16)), EXPECT(dx.matches(slack(type, 16)));
  unsigned size;
  double alpha, beta, k;
  OK(cudnnGetLRNDescriptor(lrn, &size, &alpha, &beta, &k));
  EXPECT((int)size == window && alpha == 3 && beta == 0.75 && k == 1.5);
  RETURNS(CUDNN_STATUS_BAD_PARAM, cudnnSetLRNDescriptor(lrn, 17, 3, 0.75, 1.5));
  OK(cudnnDestroyLRNDescriptor(lrn));
}

static void responses() { respond(F32, 5, false), respond(F64, 4, false), respond(F16, 3, true); }

static void transform(const Type &type) {
  about("a spatial transformer in %s", type.name);
  Tensor maps(type, {2, 2, 3}), d_maps(type, maps.sizes), grid(type, {2, 5, 3, 2}), d_grid(type, grid.sizes);
  Tensor x(type, {2, 3, 4, 6}), dx(type, x.sizes), y(type, {2, 3, 5, 3}), dy(type, y.sizes);
  cudnnSpatialTransformerDescriptor_t how;
  OK(cudnnCreateSpatialTransformerDescriptor(&how) | cudnnSetSpatialTransformerNdDescriptor(how, CUDNN_SAMPLER_BILINEAR, x.code, 4, y.sizes.data()));
  OK(cudnnSpatialTfGridGeneratorForward(handle, how, maps, grid) | cudnnSpatialTfGridGeneratorBackward(handle, how, d_grid, d_maps));
  auto make_grid = [&] {
    each(grid.sizes, [&](Sizes &at) { grid(at) = maps({at[0], at[3], 0}) * (at[2] - 1) + maps({at[0], at[3], 1}) * (at[1] / 2.0 - 1) + maps({at[0], at[3], 2}); });
    return dot(grid.expected, d_grid.expected);
  };
  differentiate(maps.expected, d_maps.expected, make_grid), make_grid();
  EXPECT(grid.matches()), EXPECT(d_maps.matches(slack(type, 8)));

  // No point is on a pixel's edge, where there is no derivative. Some are outside the image.
  for (auto &value : grid.expected) value = (std::round(value.real() * 128) + 0.5) / 128;
  grid.upload();
  OK(cudnnSpatialTfSamplerForward(handle, how, y.factor(1), TENSOR(x), grid, y.factor(0), TENSOR(y)));
  OK(cudnnSpatialTfSamplerBackward(handle, how, y.factor(2), TENSOR(x), y.factor(0.5), TENSOR(dx), y.factor(2), TENSOR(dy), grid, y.factor(0), d_grid));
  auto sample = [&] {
    each(y.sizes, [&](Sizes &at) {
      const double across = (grid({at[0], at[2], at[3], 0}) + 1) * 2.5, down = (grid({at[0], at[2], at[3], 1}) + 1) * 1.5;
      y(at) = 0;
      for (Sizes in = {at[0], at[1], 0, 0}; in[2] < 4; in[2]++)
        for (in[3] = 0; in[3] < 6; in[3]++)
          if (fabs(down - in[2]) < 1 && fabs(across - in[3]) < 1) y(at) += x(in) * (1 - fabs(down - in[2])) * (1 - fabs(across - in[3]));
    });
    return 2 * dot(y.expected, dy.expected);
  };
  const Numbers before = dx.expected;
  differentiate(x.expected, dx.expected, sample), differentiate(grid.expected, d_grid.expected, sample), sample();
  for (size_t i = 0; i < before.size(); i++) dx[i] += before[i] / 2.0;
  EXPECT(y.matches(8)), EXPECT(dx.matches(slack(type, 16))), EXPECT(d_grid.matches(slack(type, 32)));
  OK(cudnnDestroySpatialTransformerDescriptor(how));
}

// A single row or column is at -1.
static void thin_grid(int height, int width) {
  about("a grid of %d by %d", height, width);
  Tensor maps(F32, {1, 2, 3}), d_maps(F32, maps.sizes), grid(F32, {1, height, width, 2}), d_grid(F32, grid.sizes);
  const int sizes[] = {1, 1, height, width};
  cudnnSpatialTransformerDescriptor_t how;
  OK(cudnnCreateSpatialTransformerDescriptor(&how)), OK(cudnnSetSpatialTransformerNdDescriptor(how, CUDNN_SAMPLER_BILINEAR, CUDNN_DATA_FLOAT, 4, sizes));
  OK(cudnnSpatialTfGridGeneratorForward(handle, how, maps, grid) | cudnnSpatialTfGridGeneratorBackward(handle, how, d_grid, d_maps));
  auto make_grid = [&] {
    each(grid.sizes, [&](Sizes &at) { grid(at) = maps({0, at[3], 0}) * (at[2] - 1) + maps({0, at[3], 1}) * (at[1] - 1) + maps({0, at[3], 2}); });
    return dot(grid.expected, d_grid.expected);
  };
  differentiate(maps.expected, d_maps.expected, make_grid), make_grid();
  EXPECT(grid.matches()), EXPECT(d_maps.matches(slack(F32, 8)));
  OK(cudnnDestroySpatialTransformerDescriptor(how));
}

static void transformers() { transform(F32), transform(F16), thin_grid(3, 1), thin_grid(1, 3); }

// The last sample is too short for its labels.
static void align(cudnnLossNormalizationMode_t mode, cudnnCTCGradMode_t impossible, bool is_on_device) {
  about("CTC in mode %d, with gradients in mode %d and labels on the %s", mode, impossible, is_on_device ? "device" : "host");
  const Sizes labels = {1, 1, 2, 1, 2, 1, 2, 2, 2}, counts = {3, 1, 3, 2}, lengths = {5, 3, 4, 2};
  Tensor scores(F32, {5, 4, 3}), probabilities(F32, scores.sizes), gradients(F32, scores.sizes);
  Array costs(F32, 4);
  auto softmax = [&] {
    each(scores.sizes, [&](Sizes &at) {
      probabilities(at) = exp(scores(at)) / (exp(scores({at[0], at[1], 0})) + exp(scores({at[0], at[1], 1})) + exp(scores({at[0], at[1], 2})));
    });
  };
  // Adds up every path whose classes, without repeats and then without blanks, are the labels.
  auto loss = [&] {
    double all = 0;
    for (int sample = 0, first = 0; sample < 4; first += counts[sample++]) {
      double sum = 0;
      each(Sizes(lengths[sample], 3), [&](Sizes &path) {
        Sizes read = path;
        read.erase(std::remove(read.begin(), std::unique(read.begin(), read.end()), 0), read.end());
        if (!std::equal(read.begin(), read.end(), &labels[first], &labels[first] + counts[sample])) return;
        double probability = 1;
        for (int time = 0; time < lengths[sample]; time++) probability *= probabilities({time, sample, path[time]});
        sum += probability;
      });
      all += (costs[sample] = sum ? -log(sum) : 0).real();
    }
    return all;
  };
  // Past the end of a sample NVIDIA's library writes nothing, and ours writes 0.
  each(scores.sizes, [&](Sizes &at) { gradients(at) = at[0] < lengths[at[1]] ? 9 : 0; });
  gradients.upload();
  softmax(), probabilities.upload();
  if (mode == CUDNN_LOSS_NORMALIZATION_NONE) differentiate(probabilities.expected, gradients.expected, loss);
  else differentiate(scores.expected, gradients.expected, [&] { return softmax(), loss(); });
  softmax(), loss();
  if (impossible == CUDNN_CTC_SKIP_OOB_GRADIENTS) each({lengths[3], 1, 3}, [&](Sizes &at) { gradients({at[0], 3, at[2]}) = 9; });

  Tensor &input = mode == CUDNN_LOSS_NORMALIZATION_SOFTMAX ? scores : probabilities;
  cudnnCTCLossDescriptor_t ctc;
  size_t bytes = 0;
  const auto algorithm = CUDNN_CTC_LOSS_ALGO_DETERMINISTIC;
  OK(cudnnCreateCTCLossDescriptor(&ctc) | cudnnSetCTCLossDescriptor_v9(ctc, CUDNN_DATA_FLOAT, mode, impossible, 3));
  if (is_on_device) {
    Array on_device[] = {{I32, Numbers(labels.begin(), labels.end())}, {I32, Numbers(counts.begin(), counts.end())}, {I32, Numbers(lengths.begin(), lengths.end())}};
    OK(cudnnGetCTCLossWorkspaceSize_v8(handle, algorithm, ctc, input.as_tensor, gradients.as_tensor, &bytes));
    OK(cudnnCTCLoss_v8(handle, algorithm, ctc, TENSOR(input), on_device[0], on_device[1], on_device[2], costs, TENSOR(gradients), bytes, workspace()));
  } else {
    OK(cudnnGetCTCLossWorkspaceSize(handle, input.as_tensor, gradients.as_tensor, labels.data(), counts.data(), lengths.data(), algorithm, ctc, &bytes));
    OK(cudnnCTCLoss(handle, TENSOR(input), labels.data(), counts.data(), lengths.data(), costs, TENSOR(gradients), algorithm, ctc, workspace(), bytes));
  }
  // Where a probability has no effect, NVIDIA's library gives the probability itself in place of 0.
  const Numbers got = gradients.download();
  for (size_t i = 0; i < got.size() && mode == CUDNN_LOSS_NORMALIZATION_NONE; i++)
    if (gradients[i] == 0.0 && abs(got[i] - probabilities[i]) < 1e-6) gradients[i] = got[i];
  EXPECT(costs.matches(16)), EXPECT(gradients.matches(32));
  OK(cudnnDestroyCTCLossDescriptor(ctc));
}

static void ctc() {
  align(CUDNN_LOSS_NORMALIZATION_SOFTMAX, CUDNN_CTC_ZERO_OOB_GRADIENTS, false);
  align(CUDNN_LOSS_NORMALIZATION_NONE, CUDNN_CTC_ZERO_OOB_GRADIENTS, false);
  align(CUDNN_LOSS_NORMALIZATION_SOFTMAX, CUDNN_CTC_SKIP_OOB_GRADIENTS, true);

  about("CTC's descriptor");
  cudnnCTCLossDescriptor_t ctc;
  cudnnDataType_t type = CUDNN_DATA_INT8;
  cudnnLossNormalizationMode_t mode;
  cudnnNanPropagation_t nan;
  cudnnCTCGradMode_t impossible;
  int most;
  OK(cudnnCreateCTCLossDescriptor(&ctc) | cudnnSetCTCLossDescriptor(ctc, CUDNN_DATA_FLOAT) | cudnnGetCTCLossDescriptorEx(ctc, &type, &mode, &nan));
  EXPECT(type == CUDNN_DATA_FLOAT && mode == CUDNN_LOSS_NORMALIZATION_NONE && nan == CUDNN_NOT_PROPAGATE_NAN);
  OK(cudnnSetCTCLossDescriptorEx(ctc, type, CUDNN_LOSS_NORMALIZATION_SOFTMAX, CUDNN_PROPAGATE_NAN) | cudnnGetCTCLossDescriptor_v9(ctc, &type, &mode, &impossible, &most));
  EXPECT(mode == CUDNN_LOSS_NORMALIZATION_SOFTMAX && impossible == CUDNN_CTC_SKIP_OOB_GRADIENTS);
  OK(cudnnSetCTCLossDescriptor_v8(ctc, type, mode, CUDNN_NOT_PROPAGATE_NAN, 40) | cudnnGetCTCLossDescriptor_v8(ctc, &type, &mode, &nan, &most));
  type = CUDNN_DATA_INT8;
  OK(cudnnGetCTCLossDescriptor(ctc, &type) | cudnnDestroyCTCLossDescriptor(ctc));
  EXPECT(type == CUDNN_DATA_FLOAT && nan == CUDNN_NOT_PROPAGATE_NAN && most == 40);
}

int main(int count, char **arguments) {
  OK(cudnnCreate(&handle));
  return run(count, arguments, {PART(recurrent), PART(recurrent_forms), PART(recurrent_descriptors), PART(dropout), PART(reductions), PART(responses),
                                PART(transformers), PART(ctc)}) | cudnnDestroy(handle);
}
