// Vectors.

#include "blas_forms.h"

// With `ex`, it uses the calls that take the types as arguments.
static void level1_of(const Type &type, int n, bool ex) {
  Array x(type, 2 * n), y(type, 3 * n);
  Number alpha = alpha_for(type), plain = 0, conjugated = 0;
  double squares = 0, sum = 0;
  int largest = 0, smallest = 0;
  auto size = [&](int i) { return fabs(x[2 * i].real()) + fabs(x[2 * i].imag()); };
  auto of_y = [&](int i) -> Number & { return y[3 * (n - 1 - i)]; };
  for (int i = 0; i < n; i++) {
    plain += x[2 * i] * of_y(i), conjugated += conj(x[2 * i]) * of_y(i), squares += norm(x[2 * i]), sum += size(i);
    if (size(i) > size(largest)) largest = i;
    if (size(i) < size(smallest)) smallest = i;
  }
  Scalar result(type);
  auto is = [&](const Type &as, Number value) { return abs(decode(as, result.bytes) - value) <= 16 * as.error * (1 + abs(value)); };
  auto is_index = [&](int index) { return is(wide ? I64 : I32, index + 1); };
  const auto code = type.code, part = real(type).code;
  ex ? OK(SIZED(DotEx, n, x, code, 2, y, code, -3, result, code, code)) : HERMITIAN(dot, dotu, n, x, 2, y, -3, result);
  EXPECT(is(type, plain));
  ex ? OK(SIZED(DotcEx, n, x, code, 2, y, code, -3, result, code, code)) : HERMITIAN(dot, dotc, n, x, 2, y, -3, result);
  EXPECT(is(type, conjugated));
  ex ? OK(SIZED(Nrm2Ex, n, x, code, 2, result, part, part)) : TYPED(Snrm2, Dnrm2, Scnrm2, Dznrm2, n, x, 2, result);
  EXPECT(is(real(type), sqrt(squares)));
  ex ? OK(SIZED(AsumEx, n, x, code, 2, result, part, part)) : TYPED(Sasum, Dasum, Scasum, Dzasum, n, x, 2, result);
  EXPECT(is(real(type), sum));
  ex ? OK(SIZED(IamaxEx, n, x, code, 2, result)) : TYPED(Isamax, Idamax, Icamax, Izamax, n, x, 2, result);
  EXPECT(is_index(largest));
  ex ? OK(SIZED(IaminEx, n, x, code, 2, result)) : TYPED(Isamin, Idamin, Icamin, Izamin, n, x, 2, result);
  EXPECT(is_index(smallest));

  Scalar factor(type, alpha), cosine(real(type), 0.25), half(real(type), 0.5);
  ex ? OK(SIZED(AxpyEx, n, factor, code, x, code, 2, y, code, -3, code)) : CALL(axpy, n, factor, x, 2, y, -3);
  ex ? OK(SIZED(ScalEx, n, factor, code, x, code, 2, code)) : CALL(scal, n, factor, x, 2);
  ex ? OK(SIZED(SwapEx, n, x, code, 2, y, code, -3)) : CALL(swap, n, x, 2, y, -3);
  ex ? OK(SIZED(RotEx, n, x, code, 2, y, code, -3, cosine, factor, code, code)) : CALL(rot, n, x, 2, y, -3, cosine, factor);
  for (int i = 0; i < n; i++) {
    Number new_x = of_y(i) + alpha * x[2 * i], new_y = alpha * x[2 * i];
    x[2 * i] = 0.25 * new_x + alpha * new_y, of_y(i) = 0.25 * new_y - conj(alpha) * new_x;
  }
  EXPECT(x.matches() && y.matches());
  TYPED(Sscal, Dscal, Csscal, Zdscal, n, half, x, 2);
  TYPED(Srot, Drot, Csrot, Zdrot, n, x, 2, y, -3, cosine, half);
  for (int i = 0; i < n; i++) {
    Number old_x = 0.5 * x[2 * i], old_y = of_y(i);
    x[2 * i] = 0.25 * old_x + 0.5 * old_y, of_y(i) = 0.25 * old_y - 0.5 * old_x;
  }
  EXPECT(x.matches() && y.matches());
  ex ? OK(SIZED(CopyEx, n, x, code, 2, y, code, -3)) : CALL(copy, n, x, 2, y, -3);
  for (int i = 0; i < n; i++) of_y(i) = x[2 * i];
  EXPECT(y.matches());
}

static void level1() {
  level1_of(F32, 5000, false);
  for_each_form("level 1", [](const Type &type) { level1_of(type, 100, false); });
  for_each_width([] { about("level 1 with types as arguments, wide %d", wide), level1_of(F32, 100, true); });

  about("norms whose squares are out of range");
  for (double scale : {1e-200, 1.0, 1e200}) {
    Array x(F64, {3 * scale, 4 * scale});
    double norm;
    OK(cublasNrm2Ex(handle, 2, x, CUDA_R_64F, 1, &norm, CUDA_R_64F, CUDA_R_64F));
    EXPECT(fabs(norm / scale - 5) < 1e-14);
  }

  about("halves");
  Array x(F16, 300), y(F16, 300), result(F16, Numbers{0}), two(F32, Numbers{2});
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  OK(cublasDotEx(handle, 300, x, CUDA_R_16F, 1, y, CUDA_R_16F, 1, result, CUDA_R_16F, CUDA_R_32F));
  OK(cublasAxpyEx(handle, 300, two, CUDA_R_32F, x, CUDA_R_16F, 1, y, CUDA_R_16F, 1, CUDA_R_32F));
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
  for (int i = 0; i < 300; i++) result[0] += x[i] * y[i], y[i] += 2.0 * x[i];
  EXPECT(result.matches() && y.matches());
}

// Only rocBLAS has these.
static void rotations() {
  for_each_form("rotg", [](const Type &type) {
    Number a = type.is_complex ? Number(0, 3) : 3, b = 4;
    Scalar first(type, a), second(type, b), cosine(type), sine(type);
    CALL_NARROW(rotg, first, second, cosine, sine);
    Number c = decode(real(type), cosine.bytes), s = decode(type, sine.bytes), r = decode(type, first.bytes);
    EXPECT(abs(c * a + s * b - r) + abs(c * b - conj(s) * a) + fabs(abs(r) - 5) + abs(c - 0.6) < 32 * type.error);
  });
  for (const Type &type : {F32, F64})
    for_each_width([&] {
      about("rotm in %s, wide %d", type.name, wide);
      // The rotation that rotmg makes must zero the second of (3, 4), and keep 2 x^2 + y^2.
      Scalar d1(type, 2), d2(type, 1), x1(type, 3), y1(type, 4);
      alignas(8) char parameters[5 * 8];
      Array x(type, Numbers{3}), y(type, Numbers{4});
      if (type.code == CUDA_R_32F) OK(NARROW(Srotmg, d1, d2, x1, y1, (float *)parameters)), OK(SIZED(Srotm, 1, x, 1, y, 1, (float *)parameters));
      else OK(NARROW(Drotmg, d1, d2, x1, y1, (double *)parameters)), OK(SIZED(Drotm, 1, x, 1, y, 1, (double *)parameters));
      x[0] = decode(type, x1.bytes), y[0] = 0;
      EXPECT(abs(decode(type, d1.bytes) * x[0] * x[0] - 34.0) < 256 * type.error && x.matches() && y.matches(16));
    });
}

// Each branch of the definitions, with the numbers on the device.
static void rotation_cases() {
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  // These are a and b, and then r, z, the cosine and the sine.
  for (Numbers row : {Numbers{-4, 3, -5, -0.6, 0.8, -0.6}, {3, -4, -5, -1 / 0.6, -0.6, 0.8}, {0, 2, 2, 1, 0, 1}, {0, 0, 0, 0, 1, 0}}) {
    about("rotg of %g and %g", row[0].real(), row[1].real());
    Array numbers(F64, Numbers{row[0], row[1], 9, 9});
    double *at = numbers;
    OK(cublasDrotg(handle, at, at + 1, at + 2, at + 3));
    numbers.expected.assign(row.begin() + 2, row.end());
    EXPECT(numbers.matches());
  }
  // These are d1, d2, x1, y1 and the flag. A rotation keeps the weighted squares of any pair.
  for (Numbers row : {Numbers{2, 1, 3, 4, 0}, {1, 2, 3, 4, 1}, {1e-12, 1e-10, 3, 4, -1}, {4e9, 1, 3, 4, -1}, {2, 1, 3, 0, -2}}) {
    about("rotmg with scales of %g and %g", row[0].real(), row[1].real());
    Array numbers(F64, row), parameters(F64, 5), x(F64, Numbers{row[2], 0.5}), y(F64, Numbers{-1.5, row[3]});
    double *at = numbers;
    OK(cublasDrotmg(handle, at, at + 1, at + 2, at + 3, parameters) | cublasDrotm(handle, 2, x, 1, y, -1, parameters));
    const Numbers made = numbers.download(), xs = x.download(), ys = y.download();
    EXPECT(parameters.download()[0] == row[4] && abs(xs[0] / made[2] - 1.0) < 1e-14 && abs(ys[1]) < 1e-14);
    EXPECT(abs((made[0] * xs[1] * xs[1] + made[1] * ys[0] * ys[0]) / (0.25 * row[0] + 2.25 * row[1]) - 1.0) < 1e-14);
  }
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
}
