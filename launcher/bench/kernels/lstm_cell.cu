// The gates of an LSTM, after its matrix products.
#include "common.h"

__device__ float sigmoid(float x) { return 1 / (1 + expf(-x)); }

KERNEL lstm_cell(const float *gates, const float *bias, const float *cells, float *new_cells, float *hidden, int width) {
  int i = GLOBAL_INDEX, column = i % width, row = i / width;
  float gate[4];
  for (int g = 0; g < 4; g++) gate[g] = 4 * (gates[(4 * row + g) * width + column] - bias[g * width + column]);
  float cell = sigmoid(gate[1]) * cells[i] + sigmoid(gate[0]) * tanhf(gate[2]);
  new_cells[i] = cell;
  hidden[i] = sigmoid(gate[3]) * tanhf(cell);
}
