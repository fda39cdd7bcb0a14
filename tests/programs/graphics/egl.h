// An OpenGL context without a window.
#pragma once

#include <EGL/egl.h>
#include <EGL/eglext.h>

#include "common.h"

// Each call makes another context current, which shares nothing with the earlier ones.
inline void start_egl(EGLenum api) {
    EGLDeviceEXT device;
    EGLint count, version_3[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};
    OK(!PFNEGLQUERYDEVICESEXTPROC(eglGetProcAddress("eglQueryDevicesEXT"))(1, &device, &count) || !count);
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, nullptr);
    OK(!eglInitialize(display, nullptr, nullptr) || !eglBindAPI(api));
    EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, api == EGL_OPENGL_API ? nullptr : version_3);
    OK(!context || !eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context));
}
