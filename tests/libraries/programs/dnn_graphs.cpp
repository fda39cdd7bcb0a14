// cuDNN's graphs of products, reductions, normalisations and attention.

#include <deque>
#include <optional>

#include "dnn_graph.h"

struct Node {
  cudnnBackendDescriptor_t raw;
  Sizes sizes;
};
using Wanted = std::optional<Node>;

static Sizes packed(const Sizes &sizes) {
  Sizes strides(sizes.size(), 1);
  for (int axis = sizes.size() - 1; axis > 0; axis--) strides[axis - 1] = strides[axis] * sizes[axis];
  return strides;
}

static Sizes turned(Sizes sizes) { return std::swap(sizes[2], sizes[3]), sizes; }

// An operation makes a virtual tensor of floats, unless it is given its result.
struct Graph {
  std::vector<cudnnBackendDescriptor_t> operations;
  Sizes ids;
  std::vector<void *> addresses;
  std::deque<float> values;
  int next = 1;

  // One with no address is virtual.
  Node tensor(cudnnDataType_t type, Sizes sizes, Sizes strides = {}, void *address = nullptr, bool is_by_value = false) {
    if (address) ids.push_back(next), addresses.push_back(address);
    return {Backend(CUDNN_BACKEND_TENSOR_DESCRIPTOR).set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type).set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
                .set(CUDNN_ATTR_TENSOR_STRIDES, strides.empty() ? packed(sizes) : strides).set(CUDNN_ATTR_TENSOR_UNIQUE_ID, Sizes{next++})
                .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Sizes{16}).set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, !address)
                .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, is_by_value).done(), sizes};
  }

  Node operator()(Tensor &given) { return tensor(given.code, given.sizes, given.strides, given); }
  Node transposed(Tensor &given) { return tensor(given.code, turned(given.sizes), turned(given.strides), given); }
  Node integers(Array &given) { return tensor(given.type.part_bytes == 8 ? CUDNN_DATA_INT64 : CUDNN_DATA_INT32, {(int)given.expected.size(), 1, 1, 1}, {}, given); }
  Node value(float number) { return tensor(CUDNN_DATA_FLOAT, {1, 1, 1, 1}, {}, &values.emplace_back(number), true); }

  Node add(Backend operation, cudnnBackendAttributeName_t name, Wanted wanted, Sizes sizes = {}) {
    Node result = wanted ? *wanted : tensor(CUDNN_DATA_FLOAT, sizes);
    return operations.push_back(operation.set(name, result.raw).done()), result;
  }

  Node apply(cudnnPointwiseMode_t mode, std::vector<Node> operands, Wanted wanted = {}, cudnnDataType_t compute = CUDNN_DATA_FLOAT, int axis = -1) {
    auto function = Backend(CUDNN_BACKEND_POINTWISE_DESCRIPTOR).set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
                        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, compute);
    if (axis >= 0) function.set(CUDNN_ATTR_POINTWISE_AXIS, Sizes{axis});
    auto operation = Backend(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.done());
    const cudnnBackendAttributeName_t names[] = {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_ATTR_OPERATION_POINTWISE_TDESC};
    for (size_t i = 0; i < operands.size(); i++) operation.set(names[i], operands[i].raw);
    return add(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, wanted, operands[0].sizes);
  }

  Node gradient(cudnnPointwiseMode_t mode, Node x, Node dy, Node dx) {
    auto function = Backend(CUDNN_BACKEND_POINTWISE_DESCRIPTOR).set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
                        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT).done();
    return add(Backend(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function)
                   .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x.raw).set(CUDNN_ATTR_OPERATION_POINTWISE_DYDESC, dy.raw),
               CUDNN_ATTR_OPERATION_POINTWISE_DXDESC, dx);
  }

  Node index(Node like, int axis) { return apply(CUDNN_POINTWISE_GEN_INDEX, {like}, tensor(CUDNN_DATA_INT32, like.sizes), CUDNN_DATA_INT32, axis); }
  Node test(cudnnPointwiseMode_t mode, std::vector<Node> operands) { return apply(mode, operands, tensor(CUDNN_DATA_BOOLEAN, operands[0].sizes), CUDNN_DATA_BOOLEAN); }

  // Along the last axis, unless the result says otherwise.
  Node reduce(cudnnReduceTensorOp_t how, Node x, Wanted wanted = {}) {
    auto settings = Backend(CUDNN_BACKEND_REDUCTION_DESCRIPTOR).set(CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE, how)
                        .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT).done();
    return add(Backend(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_REDUCTION_DESC, settings).set(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x.raw),
               CUDNN_ATTR_OPERATION_REDUCTION_YDESC, wanted, {x.sizes[0], x.sizes[1], x.sizes[2], 1});
  }

  Node multiply(Node a, Node b, Wanted wanted = {}, Wanted m = {}, Wanted n = {}, Wanted k = {}) {
    auto settings = Backend(CUDNN_BACKEND_MATMUL_DESCRIPTOR).set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
    if (n) settings.set(CUDNN_ATTR_MATMUL_PADDING_VALUE, CUDNN_TYPE_DOUBLE, 0.0);
    auto operation = Backend(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_MATMUL_DESC, settings.done())
                         .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a.raw).set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b.raw);
    if (m) operation.set(CUDNN_ATTR_OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, m->raw);
    if (n) operation.set(CUDNN_ATTR_OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, n->raw);
    if (k) operation.set(CUDNN_ATTR_OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, k->raw);
    return a.sizes.back() = b.sizes.back(), add(operation, CUDNN_ATTR_OPERATION_MATMUL_CDESC, wanted, a.sizes);
  }

  Node transpose(Node x, cudnnDataType_t type, Sizes strides) {
    return add(Backend(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x.raw), CUDNN_ATTR_OPERATION_RESHAPE_YDESC,
               tensor(type, turned(x.sizes), turned(strides)));
  }

  Node bits(double probability, Array &seed, Array &offset, Node result) {
    auto settings = Backend(CUDNN_BACKEND_RNG_DESCRIPTOR).set(CUDNN_ATTR_RNG_DISTRIBUTION, CUDNN_TYPE_RNG_DISTRIBUTION, CUDNN_RNG_DISTRIBUTION_BERNOULLI)
                        .set(CUDNN_ATTR_RNG_BERNOULLI_DIST_PROBABILITY, CUDNN_TYPE_DOUBLE, probability).done();
    return add(Backend(CUDNN_BACKEND_OPERATION_RNG_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_RNG_DESC, settings).set(CUDNN_ATTR_OPERATION_RNG_SEED, integers(seed).raw)
                   .set(CUDNN_ATTR_OPERATION_RNG_OFFSET_DESC, integers(offset).raw), CUDNN_ATTR_OPERATION_RNG_YDESC, result);
  }

  void run() { execute(operations, ids, addresses); }
};

static void normalise(cudnnBackendNormMode_t mode, const Type &type, bool infers) {
  about("normalisation %d in %s", mode, type.name);
  const bool is_batch = mode == CUDNN_BATCH_NORM, has_mean = mode != CUDNN_RMS_NORM, is_image = is_batch || mode == CUDNN_INSTANCE_NORM;
  const Sizes sizes = is_image ? Sizes{2, 8, 2, 3} : Sizes{3, 16, 1, 1}, features = {1, sizes[1], 1, 1};
  const Sizes groups = {is_batch ? 1 : sizes[0], is_image ? sizes[1] : 1, 1, 1};
  Tensor x(type, sizes, true), y(type, sizes, true), dy(type, sizes, true), dx(type, sizes, true), mean(F32, groups, true), inverse(F32, groups, true);
  Tensor scale(F32, features, true), bias(F32, features, true), d_scale(F32, features, true), d_bias(F32, features, true), variance(F64, groups, true);
  Tensor old[] = {{F32, groups, true}, {F32, groups, true}}, running[] = {{F32, groups, true}, {F32, groups, true}};
  const double epsilon = 1 / 64.0, count = product(sizes) / product(groups);
  if (!has_mean) mean.fill(0), bias.fill(0);

#define NORM(name, node) set(CUDNN_ATTR_OPERATION_NORM_##name, (node).raw)
  auto forward = [&](Graph &g, cudnnBackendNormFwdPhase_t phase) {
    auto operation = Backend(CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE, mode)
                         .set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE, phase).NORM(FWD_XDESC, g(x)).NORM(FWD_SCALE_DESC, g(scale));
    const bool trains = phase == CUDNN_NORM_FWD_TRAINING;
    if (has_mean) operation.NORM(FWD_BIAS_DESC, g(bias));
    if (trains || !is_batch) operation.NORM(FWD_EPSILON_DESC, g.value(epsilon));
    if (trains || is_batch) operation.NORM(FWD_INV_VARIANCE_DESC, g(inverse));
    if ((trains || is_batch) && has_mean) operation.NORM(FWD_MEAN_DESC, g(mean));
    if (trains && is_batch)
      operation.NORM(FWD_EXP_AVG_FACTOR_DESC, g.value(0.25)).NORM(FWD_INPUT_RUNNING_MEAN_DESC, g(old[0])).NORM(FWD_INPUT_RUNNING_VAR_DESC, g(old[1]))
          .NORM(FWD_OUTPUT_RUNNING_MEAN_DESC, g(running[0])).NORM(FWD_OUTPUT_RUNNING_VAR_DESC, g(running[1]));
    g.add(operation, CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, g(y)), g.run();
  };
  Graph training, inference, g;
  forward(training, CUDNN_NORM_FWD_TRAINING);
  auto backward = Backend(CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR).set(CUDNN_ATTR_OPERATION_NORM_BWD_MODE, CUDNN_TYPE_NORM_MODE, mode)
                      .NORM(BWD_XDESC, g(x)).NORM(BWD_DYDESC, g(dy)).NORM(BWD_SCALE_DESC, g(scale)).NORM(BWD_INV_VARIANCE_DESC, g(inverse)).NORM(BWD_DSCALE_DESC, g(d_scale));
  if (has_mean) backward.NORM(BWD_MEAN_DESC, g(mean)).NORM(BWD_DBIAS_DESC, g(d_bias));
  g.add(backward, CUDNN_ATTR_OPERATION_NORM_BWD_DXDESC, g(dx)), g.run();

  auto loss = [&] {
    mean.scale(0), variance.scale(0);
    if (has_mean) each(sizes, [&](Sizes &at) { mean(at) += x(at) / count; });
    each(sizes, [&](Sizes &at) { variance(at) += pow(x(at) - mean(at), 2) / count; });
    each(sizes, [&](Sizes &at) { y(at) = (x(at) - mean(at)) * (inverse(at) = 1 / sqrt(variance(at) + epsilon)) * scale(at) + bias(at); });
    return dot(y.expected, dy.expected);
  };
  differentiate(x.expected, dx.expected, loss), differentiate(scale.expected, d_scale.expected, loss);
  if (has_mean) differentiate(bias.expected, d_bias.expected, loss);
  loss();
  if (is_batch)
    each(groups, [&](Sizes &at) { running[0](at) = 0.75 * old[0](at) + mean(at) / 4, running[1](at) = 0.75 * old[1](at) + variance(at) * count / (count - 1) / 4; });
  EXPECT(y.matches(8)), EXPECT(mean.matches() && inverse.matches(8) && running[0].matches() && running[1].matches());
  EXPECT(dx.matches(16)), EXPECT(d_scale.matches(32) && d_bias.matches(32));
  if (!infers) return;
  y.fill(0), forward(inference, CUDNN_NORM_FWD_INFERENCE), loss();
  EXPECT(y.matches(8));
}

static void normalisations() {
  normalise(CUDNN_LAYER_NORM, F32, true), normalise(CUDNN_RMS_NORM, F16, true);
  normalise(CUDNN_BATCH_NORM, F16, false), normalise(CUDNN_INSTANCE_NORM, F32, false);
}

// NVIDIA's library has no engine for this as a graph of its own.
static void batch_inference() { normalise(CUDNN_BATCH_NORM, F16, true); }

// The graphs are those that NVIDIA's front end builds.
struct Attention {
  Type type;
  int key_heads;
  bool is_causal, is_padded, drops;

  static constexpr int BATCH = 2, HEADS = 4, QUERIES = 24, KEYS = 40, WIDTH = 16;
  static constexpr float SCALE = 0.75;
  const Sizes pairs = {BATCH, HEADS, QUERIES, KEYS}, rows = {BATCH, HEADS, QUERIES, 1};
  Tensor q{type, {BATCH, HEADS, QUERIES, WIDTH}}, k{type, {BATCH, key_heads, KEYS, WIDTH}}, v{type, k.sizes}, o{type, q.sizes}, statistics{F32, rows};
  Tensor dq{type, q.sizes}, dk{type, k.sizes}, dv{type, k.sizes}, d_o{type, q.sizes}, kept{F32, pairs}, weights{F64, pairs};
  Array queries{I32, Numbers{QUERIES, is_padded ? 13.0 : QUERIES}}, keys{I32, Numbers{is_padded ? 21.0 : KEYS, KEYS}}, seed{I64, Numbers{5}}, offset{I64, Numbers{8}};

  struct Inputs {
    Node q, k, scale;
    Wanted queries, keys;
  };

  Inputs inputs(Graph &g) {
    return {g(q), g.transposed(k), g.value(SCALE), is_padded ? Wanted(g.integers(queries)) : std::nullopt, is_padded ? Wanted(g.integers(keys)) : std::nullopt};
  }

  Node scores(Graph &g, const Inputs &in) {
    Node s = g.apply(CUDNN_POINTWISE_MUL, {g.multiply(in.q, in.k, {}, in.queries, in.keys), in.scale});
    if (!is_padded) return s;
    Node row = g.index(s, 2), column = g.index(s, 3);
    Node is_inside = g.test(CUDNN_POINTWISE_LOGICAL_AND, {g.test(CUDNN_POINTWISE_CMP_LT, {row, *in.queries}), g.test(CUDNN_POINTWISE_CMP_LT, {column, *in.keys})});
    return g.apply(CUDNN_POINTWISE_BINARY_SELECT, {s, g.value(-INFINITY), is_inside});
  }

  Node masked(Graph &g, Node s) {
    return is_causal ? g.apply(CUDNN_POINTWISE_BINARY_SELECT, {s, g.value(-INFINITY), g.test(CUDNN_POINTWISE_CMP_GE, {g.index(s, 2), g.index(s, 3)})}) : s;
  }

  void forward() {
    Graph g;
    const Inputs in = inputs(g);
    Node s = masked(g, scores(g, in)), top = g.reduce(CUDNN_REDUCE_TENSOR_MAX, s);
    Node powers = g.apply(CUDNN_POINTWISE_EXP, {g.apply(CUDNN_POINTWISE_SUB, {s, top})}), total = g.reduce(CUDNN_REDUCE_TENSOR_ADD, powers);
    g.apply(CUDNN_POINTWISE_ADD, {top, g.apply(CUDNN_POINTWISE_LOG, {total})}, g(statistics));
    Node p = g.tensor(q.code, pairs), shares = g.apply(CUDNN_POINTWISE_DIV, {powers, total}, drops ? std::nullopt : Wanted(p));
    if (drops) g.apply(CUDNN_POINTWISE_MUL, {g.apply(CUDNN_POINTWISE_MUL, {shares, g.bits(0.5, seed, offset, g(kept))}), g.value(2)}, p);
    g.multiply(p, g(v), g(o), in.queries, {}, in.keys), g.run();
  }

  void forward_as_one_operation() {
    Graph g;
#define SDPA(name, node) set(CUDNN_ATTR_OPERATION_SDPA_FWD_##name##DESC, (node).raw)
    auto operation = Backend(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR).SDPA(Q, g(q)).SDPA(K, g(k)).SDPA(V, g(v)).SDPA(STATS, g(statistics)).SDPA(SCALE, g.value(SCALE));
    if (is_padded) operation.SDPA(SEQ_LEN_Q, g.integers(queries)).SDPA(SEQ_LEN_KV, g.integers(keys));
    g.add(operation, CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, g(o)), g.run();
  }

  void backward() {
    Graph g;
    Tensor sums(F32, rows), dq_sums(F32, q.sizes);
    const Inputs in = inputs(g);
    const Node gradient = g(d_o), bits = drops ? g.bits(0.5, seed, offset, g.tensor(CUDNN_DATA_FLOAT, pairs)) : Node{}, boost = drops ? g.value(2) : Node{};
    auto times = [&](Node a, Node b, Wanted wanted = {}) { return g.apply(CUDNN_POINTWISE_MUL, {a, b}, wanted); };
    // Heads that share keys add their gradients up.
    auto by_key = [&](Node left, Node right, Tensor &result) {
      const Node into = key_heads == HEADS ? g(result) : g.tensor(q.code, {BATCH, HEADS, KEYS, WIDTH});
      g.multiply(g.transpose(left, q.code, packed(pairs)), right, into, in.keys, {}, in.queries);
      if (key_heads != HEADS) g.reduce(CUDNN_REDUCE_TENSOR_ADD, into, g(result));
    };
    Node along = times(g.reduce(CUDNN_REDUCE_TENSOR_ADD, times(gradient, g(o))), g.value(drops ? 0.5 : 1), g(sums));
    Node p = g.apply(CUDNN_POINTWISE_EXP, {masked(g, g.apply(CUDNN_POINTWISE_SUB, {scores(g, in), g(statistics)}))});
    by_key(drops ? times(times(p, bits), boost) : p, gradient, dv);
    Node dp = g.multiply(gradient, g.transposed(v), {}, in.queries, in.keys);
    Node ds = times(g.apply(CUDNN_POINTWISE_SUB, {drops ? times(dp, bits) : dp, along}), p);
    ds = times(drops ? times(ds, boost) : ds, in.scale);
    by_key(ds, in.q, dk);
    Node summed = g.multiply(ds, g.transpose(in.k, q.code, turned(k.strides)), g(dq_sums), in.queries, {}, in.keys);
    g.apply(CUDNN_POINTWISE_IDENTITY, {summed}, g(dq)), g.run();
    OK(cudaDeviceSynchronize());
  }

  Sizes key_of(const Sizes &pair, int feature) { return {pair[0], pair[1] / (HEADS / key_heads), pair[3], feature}; }
  static Sizes query_of(const Sizes &pair, int feature) { return {pair[0], pair[1], pair[2], feature}; }

  void check_forward() {
    if (drops) kept.expected = kept.download();
    else kept.fill(1);
    // The deviation of this count is 44.
    EXPECT(!drops || abs(std::count(kept.expected.begin(), kept.expected.end(), 1.0) - product(pairs) / 2) < 200);
    o.scale(0), statistics.scale(0);
    each(pairs, [&](Sizes &at) {
      double score = 0;
      for (int i = 0; i < WIDTH; i++) score += q(query_of(at, i)) * k(key_of(at, i));
      const bool is_seen = at[2] < queries[at[0]].real() && at[3] < keys[at[0]].real() && (!is_causal || at[3] <= at[2]);
      statistics(at) += weights(at) = is_seen ? exp(SCALE * score) : 0;
    });
    each(pairs, [&](Sizes &at) {
      if (weights(at)) weights(at) /= statistics(at);
      for (int i = 0; i < WIDTH; i++) o(query_of(at, i)) += weights(at) * kept(at) * (1 + drops) * v(key_of(at, i));
    });
    // Those of rows past a sample's end are not defined.
    const Numbers got = statistics.download();
    bool agree = true;
    for (size_t i = 0; i < got.size(); i++) agree &= statistics[i] == 0.0 || abs(got[i] - log(statistics[i])) < 1e-5;
    EXPECT(agree), EXPECT(o.matches(2));
  }

  void check_backward() {
    dq.scale(0), dk.scale(0), dv.scale(0);
    each(pairs, [&](Sizes &at) {
      double of_score = 0, keep = kept(at) * (1 + drops);
      for (int i = 0; i < WIDTH; i++) of_score += d_o(query_of(at, i)) * (keep * v(key_of(at, i)) - o(query_of(at, i))) * weights(at) * SCALE;
      for (int i = 0; i < WIDTH; i++) {
        dq(query_of(at, i)) += of_score * k(key_of(at, i)), dk(key_of(at, i)) += of_score * q(query_of(at, i));
        dv(key_of(at, i)) += weights(at) * keep * d_o(query_of(at, i));
      }
    });
    EXPECT(dq.matches(4)), EXPECT(dk.matches(4)), EXPECT(dv.matches(4));
  }

  void check() {
    about("attention in %s with %d heads of keys, causal %d, padded %d, dropout %d", type.name, key_heads, is_causal, is_padded, drops);
    for (Tensor *result : {&o, &dq, &dk, &dv}) result->fill(0);
    forward(), check_forward(), backward(), check_backward();
    if (is_causal || drops) return;
    o.fill(0), statistics.fill(0), forward_as_one_operation(), check_forward();
  }
};

static void attention() { Attention{F16, 2, false, true, false}.check(); }

static void attention_forms() { Attention{BF16, 4, true, false, true}.check(), Attention{F16, 1, false, false, false}.check(); }

// NVIDIA's library takes pointwise operations only after a product or the like.
static void functions() {
  const Sizes sizes = {1, 16, 16};
  Tensor a(F16, sizes), identity(F16, sizes), b(F32, sizes), limits(F32, sizes), y(F32, sizes);
  each(sizes, [&](Sizes &at) { identity(at) = at[1] == at[2], a(at) = fabs(a(at)) + 0.25, b(at) = at[2] % 3 ? b(at) + 0.5 : a(at); });
  a.upload(), identity.upload(), b.upload(), limits.fill(1);
  auto check = [&](const char *name, std::function<void(Graph &, Node, Node)> build, double (*function)(double, double)) {
    about("%s", name);
    Graph g;
    build(g, g.multiply(g(a), g(identity)), g(y)), g.run();
    each(sizes, [&](Sizes &at) { y(at) = function(a(at), b(at)); });
    EXPECT(y.matches());
  };
  check("roots and reciprocals", [&](Graph &g, Node x, Node result) {
    g.apply(CUDNN_POINTWISE_RECIPROCAL, {g.apply(CUDNN_POINTWISE_ADD, {g.apply(CUDNN_POINTWISE_RSQRT, {x}), g(b)})}, result);
  }, [](double a, double b) { return 1 / (1 / sqrt(a) + b); });
#define COMPARES(mode, condition) \
  check(#condition, [&](Graph &g, Node x, Node result) { g.apply(CUDNN_POINTWISE_##mode, {x, g(b)}, result); }, [](double a, double b) -> double { return condition; })
  COMPARES(CMP_EQ, a == b), COMPARES(CMP_NEQ, a != b), COMPARES(CMP_GT, a > b), COMPARES(CMP_LE, a <= b);
  check("logic", [&](Graph &g, Node x, Node result) {
    auto test = [&](cudnnPointwiseMode_t mode, Node other) { return g.apply(mode, {x, other}, g.tensor(CUDNN_DATA_BOOLEAN, sizes)); };
    Node either = g.test(CUDNN_POINTWISE_LOGICAL_OR, {test(CUDNN_POINTWISE_CMP_LT, g(b)), test(CUDNN_POINTWISE_CMP_GE, g(limits))});
    g.apply(CUDNN_POINTWISE_IDENTITY, {g.test(CUDNN_POINTWISE_LOGICAL_NOT, {either})}, result);
  }, [](double a, double b) -> double { return !(a < b || a >= 1); });
}

// A gradient is judged by the slope of the function between two close points. No operand is near ReLU's corner.
static void activations() {
  const Sizes sizes = {1, 16, 16};
  Tensor a(F16, sizes), identity(F16, sizes), b(F32, sizes), y(F32, sizes);
  each(sizes, [&](Sizes &at) { identity(at) = at[1] == at[2], a(at) = a(at) * 4 + 1.0 / 32; });
  a.upload(), identity.upload();
  auto check = [&](cudnnPointwiseMode_t mode, int operands, std::function<double(double, double)> function, bool is_gradient = false) {
    about("pointwise mode %d", mode);
    Graph g;
    std::vector<Node> given = {g.multiply(g(a), g(identity))};
    if (operands == 2) given.push_back(g(b));
    is_gradient ? g.gradient(mode, given[0], given[1], g(y)) : g.apply(mode, given, g(y)), g.run();
    each(sizes, [&](Sizes &at) { y(at) = function(a(at), b(at)); });
    EXPECT(y.matches());
  };
#define UNARY(mode, value) check(CUDNN_POINTWISE_##mode, 1, [](double x, double) { return value; })
#define ACTIVATION(mode, value)                                         \
  UNARY(mode##_FWD, value);                                             \
  check(CUDNN_POINTWISE_##mode##_BWD, 2, [](double at, double dy) {     \
    auto f = [](double x) { return value; };                            \
    return dy * (f(at + 1e-5) - f(at - 1e-5)) / 2e-5;                   \
  }, true)
  ACTIVATION(RELU, fmax(x, 0));
  ACTIVATION(TANH, tanh(x));
  ACTIVATION(SIGMOID, 1 / (1 + exp(-x)));
  ACTIVATION(ELU, x > 0 ? x : expm1(x));
  ACTIVATION(SWISH, x / (1 + exp(-x)));
  ACTIVATION(SOFTPLUS, log1p(exp(x)));
  ACTIVATION(GELU, x * erfc(-x / sqrt(2)) / 2);
  ACTIVATION(GELU_APPROX_TANH, x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2);
  UNARY(ERF, erf(x)), UNARY(CEIL, ceil(x)), UNARY(FLOOR, floor(x));
  check(CUDNN_POINTWISE_ADD_SQUARE, 2, [](double x, double y) { return x + y * y; });
}

int main(int count, char **arguments) {
  OK(cudnnCreate(&handle));
  return run(count, arguments, {PART(normalisations), PART(batch_inference), PART(attention), PART(attention_forms), PART(functions), PART(activations)}) | cudnnDestroy(handle);
}
