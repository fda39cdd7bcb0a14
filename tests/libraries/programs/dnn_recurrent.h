// Recurrent networks. Their gradients are held against differences of the forward pass.
#pragma once

#include <array>
#include <utility>

#include "dnn_tensor.h"

struct Network {
  Type type;
  cudnnRNNMode_t cell;
  int layers, directions;
  Sizes lengths;
  cudnnRNNDataLayout_t layout = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED;
  cudnnRNNBiasMode_t biases = CUDNN_RNN_DOUBLE_BIAS;
  int input = 3, hidden = 4, output = hidden;
  bool skips = false;
  // Of the cell state where it is used, unless this is 0.
  double clip = 0;

  int gates() const { return cell == CUDNN_LSTM ? 4 : cell == CUDNN_GRU ? 3 : 1; }
  int batch() const { return lengths.size(); }
  int steps() const { return *std::max_element(lengths.begin(), lengths.end()); }

  int row(int time, int sample) const {
    if (layout == CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED) return sample * steps() + time;
    if (layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED) return time * batch() + sample;
    for (int length : lengths) sample += std::min(length, time);
    return sample;
  }

  // Where one gate's matrix and bias are, or -1.
  struct Place {
    long matrix = -1, bias = -1;
    int rows, columns;
  };

  // By pseudo-layer and part: first all the matrices, and then all the biases. The last place is the end.
  std::vector<std::vector<Place>> places() const {
    std::vector<std::vector<Place>> all(layers * directions);
    long next = 0;
    for (int layer = 0; layer < layers * directions; layer++)
      for (int part = 0; part < 2 * gates() + (output < hidden); part++) {
        const bool is_first = part < gates() && layer < directions, projects = part == 2 * gates();
        Place place{next, -1, projects ? output : hidden, projects ? hidden : is_first ? input : part < gates() ? directions * output : output};
        if (is_first && skips) place.matrix = -1;
        else next += place.rows * place.columns;
        all[layer].push_back(place);
      }
    for (auto &layer : all)
      for (int part = 0; part < 2 * gates(); part++)
        if (biases == CUDNN_RNN_DOUBLE_BIAS || biases == (part < gates() ? CUDNN_RNN_SINGLE_INP_BIAS : CUDNN_RNN_SINGLE_REC_BIAS))
          layer[part].bias = next, next += hidden;
    all.push_back({{next}});
    return all;
  }

  // The states are hx, cx, hy and cy.
  void forward(const Numbers &w, const Numbers &x, Numbers &y, std::array<Numbers *, 4> states) const {
    using Vector = std::vector<double>;
    const auto where = places();
    auto sigmoid = [](double value) { return 1 / (1 + exp(-value)); };
    auto clipped = [&](double value) { return clip ? std::clamp(value, -clip, clip) : value; };
    auto slice = [](const Numbers &all, int row, int width) {
      Vector part(width);
      for (int i = 0; i < width; i++) part[i] = all[row * width + i].real();
      return part;
    };
    for (int sample = 0; sample < batch(); sample++) {
      std::vector<Vector> in;
      for (int time = 0; time < lengths[sample]; time++) in.push_back(slice(x, row(time, sample), input));
      for (int layer = 0; layer < layers; layer++) {
        std::vector<Vector> out(in.size());
        for (int pseudo = layer * directions; pseudo < (layer + 1) * directions; pseudo++) {
          auto affine = [&](int part, int unit, const Vector &operand) {
            const Place &place = where[pseudo][part];
            double sum = place.bias < 0 ? 0 : w[place.bias + unit].real();
            if (place.matrix < 0) return sum + operand[unit];
            for (int i = 0; i < place.columns; i++) sum += w[place.matrix + unit * place.columns + i].real() * operand[i];
            return sum;
          };
          const int state = pseudo * batch() + sample;
          Vector h = slice(*states[0], state, output), c = slice(*states[1], state, hidden);
          for (size_t step = 0; step < in.size(); step++) {
            const size_t time = pseudo % directions ? in.size() - 1 - step : step;
            Vector made(hidden);
            for (int unit = 0; unit < hidden; unit++) {
              auto sum = [&](int gate) { return affine(gate, unit, in[time]) + affine(gates() + gate, unit, h); };
              if (cell == CUDNN_LSTM) {
                c[unit] = sigmoid(sum(1)) * clipped(c[unit]) + sigmoid(sum(0)) * tanh(sum(2));
                made[unit] = sigmoid(sum(3)) * tanh(clipped(c[unit]));
              } else if (cell == CUDNN_GRU) {
                const double keep = sigmoid(sum(1));
                made[unit] = keep * h[unit] + (1 - keep) * tanh(affine(2, unit, in[time]) + sigmoid(sum(0)) * affine(5, unit, h));
              } else {
                made[unit] = cell == CUDNN_RNN_TANH ? tanh(sum(0)) : std::max(0.0, sum(0));
              }
            }
            for (int unit = 0; unit < output; unit++) h[unit] = output < hidden ? affine(8, unit, made) : made[unit];
            out[time].insert(out[time].end(), h.begin(), h.end());
          }
          std::copy(h.begin(), h.end(), states[2]->begin() + state * output);
          if (cell == CUDNN_LSTM) std::copy(c.begin(), c.end(), states[3]->begin() + state * hidden);
        }
        in = out;
      }
      for (size_t time = 0; time < in.size(); time++) std::copy(in[time].begin(), in[time].end(), y.begin() + row(time, sample) * directions * output);
    }
  }
};

// A network with its descriptors and memory.
struct Recurrent : Network {
  static constexpr double FILL = -3;
  const Sizes of_h = {layers * directions, batch(), output}, of_c = {layers * directions, batch(), hidden};
  Tensor x{type, {steps(), batch(), input}}, dx{type, x.sizes}, y{type, {steps(), batch(), directions * output}}, dy{type, y.sizes};
  Tensor hx{type, of_h}, hy{type, of_h}, dhx{type, of_h}, dhy{type, of_h}, cx{type, of_c}, cy{type, of_c}, dcx{type, of_c}, dcy{type, of_c};
  Array w{type, (size_t)places().back()[0].matrix}, dw{type, w.expected.size()};
  cudnnRNNDescriptor_t rnn;
  cudnnRNNDataDescriptor_t xs, ys;
  cudnnDropoutDescriptor_t dropout;
  size_t weight_bytes = 0, work_bytes = 0, reserve_bytes = 0;
  void *work, *reserve;

  Recurrent(const Network &network, float probability = 0) : Network(network) {
    about("cell %d in %s, with %d layers, %d directions, layout %d and biases %d", cell, type.name, layers, directions, layout, biases);
    OK(cudnnCreateRNNDescriptor(&rnn) | cudnnCreateDropoutDescriptor(&dropout));
    seed(probability);
    OK(cudnnSetRNNDescriptor_v8(rnn, CUDNN_RNN_ALGO_STANDARD, cell, biases, cudnnDirectionMode_t(directions - 1), cudnnRNNInputMode_t(skips), x.code,
                                type.part_bytes == 8 ? x.code : CUDNN_DATA_FLOAT, type.part_bytes == 4 ? CUDNN_FMA_MATH : CUDNN_DEFAULT_MATH, input,
                                hidden, output, layers, dropout, layout != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED));
    if (clip) OK(cudnnRNNSetClip_v9(rnn, CUDNN_RNN_CLIP_MINMAX, -clip, clip));
    OK(cudnnCreateRNNDataDescriptor(&xs) | cudnnCreateRNNDataDescriptor(&ys));
    OK(cudnnSetRNNDataDescriptor(xs, x.code, layout, steps(), batch(), input, lengths.data(), Scalar(type, 0)));
    OK(cudnnSetRNNDataDescriptor(ys, x.code, layout, steps(), batch(), directions * output, lengths.data(), Scalar(type, FILL)));
    OK(cudnnGetRNNWeightSpaceSize(handle, rnn, &weight_bytes));
    OK(cudnnGetRNNTempSpaceSizes(handle, rnn, CUDNN_FWD_MODE_TRAINING, xs, &work_bytes, &reserve_bytes));
    OK(cudaMalloc(&work, work_bytes) | cudaMalloc(&reserve, reserve_bytes));
    // Nothing may depend on what these hold.
    OK(cudaMemset(work, -1, work_bytes) | cudaMemset(reserve, -1, reserve_bytes));
  }

  ~Recurrent() {
    OK(cudnnDestroyRNNDescriptor(rnn) | cudnnDestroyDropoutDescriptor(dropout) | cudnnDestroyRNNDataDescriptor(xs) | cudnnDestroyRNNDataDescriptor(ys));
    OK(cudaFree(work) | cudaFree(reserve));
  }

  void seed(float probability) { OK(cudnnSetDropoutDescriptor(dropout, handle, probability, generator(), generator_bytes(), 7)); }

  cudnnStatus_t run(cudnnForwardMode_t mode, bool has_states = true) {
    const bool trains = mode == CUDNN_FWD_MODE_TRAINING;
    auto state = [&](Tensor &tensor) { return has_states ? tensor.device : nullptr; };
    return cudnnRNNForward(handle, rnn, mode, nullptr, xs, x, ys, y, hx.as_tensor, state(hx), state(hy), cx.as_tensor, state(cx), state(cy), weight_bytes,
                           w, work_bytes, work, trains ? reserve_bytes : 0, trains ? reserve : nullptr);
  }

  void run_backward() {
    OK(cudnnRNNBackwardData_v8(handle, rnn, nullptr, ys, y, dy, xs, dx, TENSOR(hx), dhy, dhx, TENSOR(cx), dcy, dcx, weight_bytes, w, work_bytes, work,
                               reserve_bytes, reserve));
    OK(cudnnRNNBackwardWeights_v8(handle, rnn, CUDNN_WGRAD_MODE_ADD, nullptr, xs, x, TENSOR(hx), ys, y, weight_bytes, dw, work_bytes, work, reserve_bytes,
                                  reserve));
  }

  // Works out what the results should be, and returns the loss whose gradients they are given.
  double expect() {
    if (layout != CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED) std::fill(y.expected.begin(), y.expected.end(), FILL);
    forward(w.expected, x.expected, y.expected, {&hx.expected, &cx.expected, &hy.expected, &cy.expected});
    return dot(y.expected, dy.expected) + dot(hy.expected, dhy.expected) + dot(cy.expected, dcy.expected);
  }

  void check_places() {
    EXPECT(weight_bytes == w.expected.size() * type.bytes());
    const auto where = places();
    Tensor matrix(type, {1, 1, 1}), bias(type, {1, 1, 1});
    auto is = [&](Tensor &tensor, void *address, long offset, Sizes wanted) {
      Sizes sizes(3), strides(3);
      int rank = -1;
      cudnnDataType_t code;
      if (offset < 0) return !address;
      OK(cudnnGetTensorNdDescriptor(tensor.as_tensor, 3, &code, &rank, sizes.data(), strides.data()));
      return address == w.at(offset) && rank == 3 && sizes == wanted && code == x.code;
    };
    for (int layer = 0; layer < layers * directions; layer++)
      for (size_t part = 0; part < where[layer].size(); part++) {
        void *matrix_at = this, *bias_at = this;
        const Place &place = where[layer][part];
        OK(cudnnGetRNNWeightParams(handle, rnn, layer, weight_bytes, w, part, matrix.as_tensor, &matrix_at, bias.as_tensor, &bias_at));
        EXPECT(is(matrix, matrix_at, place.matrix, {1, place.rows, place.columns}));
        EXPECT(is(bias, bias_at, place.bias, {1, hidden, 1}));
      }
  }

  void check() {
    check_places();
    expect();
    for (auto mode : {CUDNN_FWD_MODE_INFERENCE, CUDNN_FWD_MODE_TRAINING}) {
      OK(run(mode));
      EXPECT(y.matches(32)), EXPECT(hy.matches(32)), EXPECT(cy.matches(32));
    }
    dx.fill(0);
    run_backward();
    const Numbers before = dw.expected;
    auto loss = [&] { return expect(); };
    differentiate(x.expected, dx.expected, loss), differentiate(hx.expected, dhx.expected, loss), differentiate(w.expected, dw.expected, loss);
    if (cell == CUDNN_LSTM) differentiate(cx.expected, dcx.expected, loss);
    for (size_t i = 0; i < before.size(); i++) dw[i] += before[i];
    const double roundings = slack(type, type.part_bytes == 2 ? 32 : 128);
    EXPECT(dx.matches(roundings)), EXPECT(dhx.matches(roundings)), EXPECT(dcx.matches(roundings)), EXPECT(dw.matches(roundings));
  }
};

static void recurrent() {
  const auto PACKED = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, BY_BATCH = CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED;
  Recurrent({F32, CUDNN_LSTM, 2, 2, {3, 2, 1}, PACKED}).check();
  Recurrent({F32, CUDNN_GRU, 2, 2, {2, 3, 1}, BY_BATCH}).check();
  Recurrent({F32, CUDNN_RNN_TANH, 1, 1, {3, 3, 3}, PACKED, CUDNN_RNN_NO_BIAS}).check();
}

static void recurrent_forms() {
  const auto BY_TIME = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED;
  Recurrent({F16, CUDNN_LSTM, 2, 2, {1, 3}, BY_TIME, CUDNN_RNN_DOUBLE_BIAS, 8, 8, 4}).check();
  Recurrent({F32, CUDNN_LSTM, 2, 1, {3}, BY_TIME, CUDNN_RNN_SINGLE_INP_BIAS, 3, 4, 3}).check();
  Recurrent({F32, CUDNN_GRU, 1, 1, {3, 2}, BY_TIME, CUDNN_RNN_SINGLE_REC_BIAS}).check();
  Recurrent({F32, CUDNN_RNN_RELU, 2, 2, {3, 2}}).check();
  Recurrent({F32, CUDNN_GRU, 2, 2, {3, 2}, BY_TIME, CUDNN_RNN_DOUBLE_BIAS, 4, 4, 4, true}).check();
  Recurrent({F32, CUDNN_LSTM, 1, 1, {3, 3}, BY_TIME, CUDNN_RNN_DOUBLE_BIAS, 3, 4, 4, false, 0.3}).check();

  Recurrent net({F64, CUDNN_LSTM, 2, 1, {3, 2}}, 0.5);
  about("dropout between layers, which inference leaves out, and states that start at 0");
  net.hx.fill(0), net.cx.fill(0), net.dhy.fill(0), net.dcy.fill(0), net.dw.fill(0), net.expect();
  OK(net.run(CUDNN_FWD_MODE_INFERENCE, false));
  EXPECT(net.y.matches(32));
  // The same seed gives the same mask, so the gradient can be held against a difference on the GPU.
  const Numbers start = net.w.expected, way = Array::random_numbers(F64, start.size());
  auto loss = [&](double distance) {
    for (size_t i = 0; i < start.size(); i++) net.w[i] = start[i] + distance * way[i];
    net.w.upload(), net.seed(0.5);
    OK(net.run(CUDNN_FWD_MODE_TRAINING));
    return dot(net.y.download(), net.dy.expected);
  };
  const double slope = (loss(1e-6) - loss(-1e-6)) / 2e-6, dropped = loss(0);
  net.run_backward();
  EXPECT(fabs(dot(net.dw.download(), way) - slope) < 1e-7 && fabs(dropped - dot(net.y.expected, net.dy.expected)) > 1e-4);
}

static void recurrent_descriptors() {
  Recurrent net({F32, CUDNN_LSTM, 2, 2, {3, 2, 1}, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED});
  cudnnRNNAlgo_t algorithm;
  cudnnRNNMode_t cell;
  cudnnRNNBiasMode_t biases;
  cudnnDirectionMode_t direction;
  cudnnRNNInputMode_t input_mode;
  cudnnDataType_t type, compute;
  cudnnMathType_t math;
  cudnnDropoutDescriptor_t dropout;
  uint32_t flags;
  Sizes sizes(4), lengths(3);
  OK(cudnnGetRNNDescriptor_v8(net.rnn, &algorithm, &cell, &biases, &direction, &input_mode, &type, &compute, &math, &sizes[0], &sizes[1], &sizes[2],
                              &sizes[3], &dropout, &flags));
  EXPECT(algorithm == CUDNN_RNN_ALGO_STANDARD && cell == CUDNN_LSTM && biases == CUDNN_RNN_DOUBLE_BIAS && direction == CUDNN_BIDIRECTIONAL);
  EXPECT(input_mode == CUDNN_LINEAR_INPUT && type == CUDNN_DATA_FLOAT && compute == type && math == CUDNN_FMA_MATH && flags == 0);
  EXPECT(sizes == Sizes{3, 4, 4, 2} && dropout == net.dropout);
  cudnnRNNDataLayout_t layout;
  float fill = 0;
  OK(cudnnGetRNNDataDescriptor(net.ys, &type, &layout, &sizes[0], &sizes[1], &sizes[2], 3, lengths.data(), &fill));
  EXPECT(layout == net.layout && sizes == Sizes{3, 3, 8, 2} && lengths == net.lengths && fill == Recurrent::FILL);
  OK(cudnnBuildRNNDynamic(handle, net.rnn, 3));

  about("a ragged batch in a graph");
  cudaStream_t stream = new_stream();
  OK(cudnnSetStream(handle, stream));
  auto graph = capture(stream, net.y, [&] { OK(net.run(CUDNN_FWD_MODE_INFERENCE)); });
  OK(cudaGraphLaunch(graph, stream) | cudnnSetStream(handle, nullptr));
  net.expect();
  EXPECT(net.y.matches(32));

  about("clipping, and buffers that are too small");
  cudnnRNNClipMode_t clips;
  cudnnNanPropagation_t nan;
  double low, high;
  OK(cudnnRNNSetClip_v8(net.rnn, CUDNN_RNN_CLIP_MINMAX, CUDNN_PROPAGATE_NAN, -1, 2) | cudnnRNNGetClip_v9(net.rnn, &clips, &low, &high));
  EXPECT(clips == CUDNN_RNN_CLIP_MINMAX && low == -1 && high == 2);
  OK(cudnnRNNSetClip_v9(net.rnn, CUDNN_RNN_CLIP_MINMAX, -3, 4) | cudnnRNNGetClip_v8(net.rnn, &clips, &nan, &low, &high));
  EXPECT(nan == CUDNN_PROPAGATE_NAN && low == -3 && high == 4);
  for (size_t *bytes : {&net.weight_bytes, &net.work_bytes, &net.reserve_bytes}) {
    const size_t enough = std::exchange(*bytes, 16);
    EXPECT(net.run(CUDNN_FWD_MODE_TRAINING) != CUDNN_STATUS_SUCCESS);
    *bytes = enough;
  }
}
