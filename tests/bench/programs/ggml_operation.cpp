// One operation of llama.cpp's ggml, on inputs that are the same in every run. The back end chooses
// its own kernels. The result goes to a file, as floats.
//
//     ggml_operation FILE product TYPE ROWS COLUMNS K
//     ggml_operation FILE attention TYPE HEAD_SIZE HEADS KEY_HEADS QUERIES KEYS

#include <ggml-alloc.h>
#include <ggml-backend.h>
#include <ggml.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

static ggml_type type_named(const char *name) {
  for (int type = 0; type < GGML_TYPE_COUNT; type++)
    if (const char *known = ggml_type_name(ggml_type(type)); known && !strcmp(known, name)) return ggml_type(type);
  GGML_ABORT("there is no type %s", name);
}

// Quantising is slow, so the rows repeat. Their number is prime, so no two tiles are alike.
static void fill_randomly(ggml_tensor *tensor) {
  static uint32_t state = 1;
  const int64_t rows = 131, length = tensor->ne[0];
  std::vector<float> values(rows * length);
  for (float &value : values) {
    state = state * 1664525 + 1013904223;
    value = (int32_t)state / 2147483648.f;
  }
  std::vector<char> bytes(rows * tensor->nb[1]), all(ggml_nbytes(tensor));
  ggml_quantize_chunk(tensor->type, values.data(), bytes.data(), 0, rows, length, nullptr);
  for (size_t index = 0; index < all.size(); index++) all[index] = bytes[index % bytes.size()];
  ggml_backend_tensor_set(tensor, all.data(), 0, all.size());
}

// The queries are the last tokens, and each sees those up to itself.
static void fill_causally(ggml_tensor *mask) {
  const int64_t keys = mask->ne[0], queries = mask->ne[1];
  std::vector<ggml_fp16_t> values;
  for (int64_t query = 0; query < queries; query++)
    for (int64_t key = 0; key < keys; key++) values.push_back(ggml_fp32_to_fp16(key <= keys - queries + query ? 0 : -INFINITY));
  ggml_backend_tensor_set(mask, values.data(), 0, ggml_nbytes(mask));
}

int main(int count, char **words) {
  GGML_ASSERT(count >= 7);
  ggml_backend_load_all();
  ggml_backend_t back_end = ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_GPU, nullptr);
  GGML_ASSERT(back_end);
  ggml_context *context = ggml_init({1 << 20, nullptr, true});
  const ggml_type type = type_named(words[3]);
  std::vector<int64_t> sizes;
  for (int index = 4; index < count; index++) sizes.push_back(atoi(words[index]));

  std::vector<ggml_tensor *> inputs;
  const auto input = [&](ggml_type of, int64_t length, int64_t rows, int64_t heads = 1) {
    return inputs.emplace_back(ggml_new_tensor_3d(context, of, length, rows, heads));
  };
  ggml_tensor *result, *mask = nullptr;
  if (!strcmp(words[2], "product")) {
    ggml_tensor *weights = input(type, sizes[2], sizes[0]);
    result = ggml_mul_mat(context, weights, input(GGML_TYPE_F32, sizes[2], sizes[1]));
  } else {
    const int64_t size = sizes.at(0), heads = sizes.at(1), key_heads = sizes.at(2), queries = sizes.at(3), keys = sizes.at(4);
    // llama.cpp keeps a token's heads together.
    const auto by_head = [&](ggml_type of, int64_t heads, int64_t tokens) {
      return ggml_permute(context, input(of, size, heads, tokens), 0, 2, 1, 3);
    };
    ggml_tensor *q = by_head(GGML_TYPE_F32, heads, queries), *k = by_head(type, key_heads, keys), *v = by_head(type, key_heads, keys);
    mask = ggml_new_tensor_2d(context, GGML_TYPE_F16, keys, queries);
    result = ggml_flash_attn_ext(context, q, k, v, mask, 4 / std::sqrt(size), 0, 0);
    ggml_flash_attn_ext_set_prec(result, GGML_PREC_F32);
  }
  GGML_ASSERT(ggml_backend_supports_op(back_end, result) && ggml_backend_alloc_ctx_tensors(context, back_end));
  for (ggml_tensor *tensor : inputs) fill_randomly(tensor);
  if (mask) fill_causally(mask);

  ggml_cgraph *graph = ggml_new_graph(context);
  ggml_build_forward_expand(graph, result);
  GGML_ASSERT(ggml_backend_graph_compute(back_end, graph) == GGML_STATUS_SUCCESS);
  std::vector<char> bytes(ggml_nbytes(result));
  ggml_backend_tensor_get(result, bytes.data(), 0, bytes.size());
  FILE *file = fopen(words[1], "wb");
  GGML_ASSERT(file && fwrite(bytes.data(), bytes.size(), 1, file) == 1 && fclose(file) == 0);
}
