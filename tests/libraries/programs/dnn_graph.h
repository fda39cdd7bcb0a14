// Building and running graphs.
#pragma once

#include "dnn_tensor.h"

// A descriptor of the graph API, made in one expression.
struct Backend {
  cudnnBackendDescriptor_t raw;
  explicit Backend(cudnnBackendDescriptorType_t kind) { OK(cudnnBackendCreateDescriptor(kind, &raw)); }
  template <class Value> Backend &list(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::vector<Value> values) {
    OK(cudnnBackendSetAttribute(raw, name, type, values.size(), values.data()));
    return *this;
  }
  template <class Value> Backend &set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, Value value) {
    OK(cudnnBackendSetAttribute(raw, name, type, 1, &value));
    return *this;
  }
  Backend &set(cudnnBackendAttributeName_t name, const Sizes &sizes) { return list<int64_t>(name, CUDNN_TYPE_INT64, {sizes.begin(), sizes.end()}); }
  Backend &set(cudnnBackendAttributeName_t name, cudnnBackendDescriptor_t child) { return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, child); }
  cudnnBackendDescriptor_t done() { return OK(cudnnBackendFinalize(raw)), raw; }
};

inline cudnnBackendDescriptor_t node(Tensor &tensor, int id, bool is_virtual = false) {
  return Backend(CUDNN_BACKEND_TENSOR_DESCRIPTOR).set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, tensor.code)
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, tensor.sizes).set(CUDNN_ATTR_TENSOR_STRIDES, tensor.strides).set(CUDNN_ATTR_TENSOR_UNIQUE_ID, Sizes{id})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Sizes{16}).set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual).done();
}

// As PyTorch does it: take the first engine that the heuristic offers and that makes a plan.
inline void execute(std::vector<cudnnBackendDescriptor_t> operations, Sizes ids, std::vector<void *> addresses) {
  auto graph = Backend(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR).list(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operations)
                   .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle).done();
  auto heuristic = Backend(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR).set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                       .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_INSTANT).done();
  int64_t count = 0, bytes = 0;
  OK(cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count, nullptr));
  std::vector<cudnnBackendDescriptor_t> offers;
  while ((int64_t)offers.size() < count) offers.push_back(Backend(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).raw);
  OK(cudnnBackendGetAttribute(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, &count, offers.data()));
  // NVIDIA's front end gives every plan a cache.
  auto cache = Backend(CUDNN_BACKEND_KERNEL_CACHE_DESCRIPTOR).set(CUDNN_ATTR_KERNEL_CACHE_OPERATION_GRAPH, graph).done();
  for (int i = 0; i < count; i++) {
    auto plan = Backend(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR).set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, offers[i])
                    .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle).set(CUDNN_ATTR_EXECUTION_PLAN_KERNEL_CACHE, cache).raw;
    if (cudnnBackendFinalize(plan)) continue;
    OK(cudnnBackendGetAttribute(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, nullptr, &bytes));
    if (bytes > 1 << 20) continue;
    OK(cudnnBackendDestroyDescriptor(graph));
    OK(cudnnBackendExecute(handle, plan, Backend(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR).set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
        .list(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses).set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace()).done()));
    return;
  }
  EXPECT(!"an engine made a plan");
}
