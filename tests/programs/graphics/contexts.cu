// What NVIDIA's driver cannot confirm: other kinds of context, stale objects, and sharing without a copy.
#define GL_GLEXT_PROTOTYPES
#include <GL/gl.h>
#include <dlfcn.h>

#include "egl.h"
#include "vulkan.h"
#include <cudaGL.h>

#define HOLDS(condition) OK(!(condition))

constexpr int SIDE = 8, FACE = SIDE * SIDE * 4;

static Bytes read_face(GLuint cube, int face) {
    GLuint framebuffer;
    Bytes bytes(FACE);
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_CUBE_MAP_POSITIVE_X + face, cube, 0);
    glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, bytes.data());
    return bytes;
}

// In OpenGL ES, a kernel reads one face and writes another, and the whole cube shows that at once.
static void embedded() {
    start_egl(EGL_OPENGL_ES_API);
    GLuint cube;
    glGenTextures(1, &cube);
    glBindTexture(GL_TEXTURE_CUBE_MAP, cube);
    for (int face = 0; face < 6; face++)
        glTexImage2D(GL_TEXTURE_CUBE_MAP_POSITIVE_X + face, 0, GL_RGBA8, SIDE, SIDE, 0, GL_RGBA, GL_UNSIGNED_BYTE, pattern(FACE, face).data());
    CUgraphicsResource resource;
    CUmipmappedArray whole;
    CUarray from, to;
    OK(cuGraphicsGLRegisterImage(&resource, cube, GL_TEXTURE_CUBE_MAP, CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST));
    OK(cuGraphicsMapResources(1, &resource, nullptr));
    OK(cuGraphicsResourceGetMappedMipmappedArray(&whole, resource));
    OK(cuGraphicsSubResourceGetMappedArray(&from, resource, 2, 0));
    OK(cuGraphicsSubResourceGetMappedArray(&to, resource, 5, 0));
    add_to_texels<<<SIDE, SIDE>>>(texture_of(resource_of(from)), surface_of(to), 1);
    Bytes all = download(level_of(whole, 0)), expected = plus(pattern(FACE, 2), 1);
    HOLDS(Bytes(all.end() - FACE, all.end()) == expected);
    HOLDS(cuArrayDestroy(to) && cuMipmappedArrayDestroy(whole));
    OK(cuGraphicsUnmapResources(1, &resource, nullptr));
    HOLDS(read_face(cube, 5) == expected && read_face(cube, 4) == pattern(FACE, 4) && !glGetError());

    glDeleteTextures(1, &cube);
    HOLDS(cuGraphicsMapResources(1, &resource, nullptr) == CUDA_ERROR_INVALID_HANDLE);
    start_egl(EGL_OPENGL_API);
    HOLDS(cuGraphicsMapResources(1, &resource, nullptr) == CUDA_ERROR_INVALID_GRAPHICS_CONTEXT);
    OK(cuGraphicsUnregisterResource(resource));
    HOLDS(cuGraphicsUnregisterResource(resource) == CUDA_ERROR_INVALID_HANDLE && cuMipmappedArrayGetLevel(&to, whole, 0));
}

// In OpenGL ES, an image of three channels takes no fourth. One that is deleted while mapped can still be let go.
static void three_channels() {
    start_egl(EGL_OPENGL_ES_API);
    GLuint texture, framebuffer;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGB8, SIDE, SIDE, 0, GL_RGB, GL_UNSIGNED_BYTE, pattern(FACE, 0).data());
    CUgraphicsResource resource;
    CUarray array;
    Bytes written = pattern(FACE, 3), seen(FACE);
    for (size_t at = 3; at < FACE; at += 4) written[at] = 255;
    OK(cuGraphicsGLRegisterImage(&resource, texture, GL_TEXTURE_2D, 0));
    OK(cuGraphicsMapResources(1, &resource, nullptr));
    OK(cuGraphicsSubResourceGetMappedArray(&array, resource, 0, 0));
    CUDA_MEMCPY2D copy = {0, 0, CU_MEMORYTYPE_HOST, written.data(), 0, nullptr, 4 * SIDE, 0, 0, CU_MEMORYTYPE_ARRAY, nullptr, 0, array, 0, 4 * SIDE, SIDE};
    OK(cuMemcpy2D(&copy));
    OK(cuGraphicsUnmapResources(1, &resource, nullptr));
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
    glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, seen.data());
    HOLDS(seen == written);

    GLuint renderbuffer;
    CUgraphicsResource drawn;
    glGenRenderbuffers(1, &renderbuffer);
    glBindRenderbuffer(GL_RENDERBUFFER, renderbuffer);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGB8, SIDE, SIDE);
    OK(cuGraphicsGLRegisterImage(&drawn, renderbuffer, GL_RENDERBUFFER, 0));
    OK(cuGraphicsMapResources(1, &drawn, nullptr));
    OK(cuGraphicsSubResourceGetMappedArray(&copy.dstArray, drawn, 0, 0));
    OK(cuMemcpy2D(&copy));
    OK(cuGraphicsUnmapResources(1, &drawn, nullptr));
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, renderbuffer);
    seen.assign(FACE, 0);
    glReadPixels(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, seen.data());
    HOLDS(seen == written);

    OK(cuGraphicsMapResources(1, &resource, nullptr));
    glDeleteTextures(1, &texture);
    HOLDS(cuGraphicsUnmapResources(1, &resource, nullptr) == CUDA_ERROR_INVALID_HANDLE);
    OK(cuGraphicsUnregisterResource(resource));
}

// Mesa keeps this in four bits for each channel, so most of what CUDA wrote would be lost.
static void packed_by_choice() {
    GLuint texture;
    CUgraphicsResource resource;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, SIDE, SIDE, 0, GL_RGBA, GL_UNSIGNED_SHORT_4_4_4_4, nullptr);
    HOLDS(cuGraphicsGLRegisterImage(&resource, texture, GL_TEXTURE_2D, 0) == CUDA_ERROR_INVALID_VALUE);
}

// NVIDIA goes on mapping a buffer's old storage.
static void new_storage() {
    GLuint buffer;
    glCreateBuffers(1, &buffer);
    CUgraphicsResource resource = nullptr;
    for (size_t wanted : {64, 3000}) {
        Bytes seen(wanted);
        CUdeviceptr address;
        size_t size;
        glNamedBufferData(buffer, wanted, pattern(wanted, 1).data(), GL_DYNAMIC_DRAW);
        if (!resource) OK(cuGraphicsGLRegisterBuffer(&resource, buffer, 0));
        OK(cuGraphicsMapResources(1, &resource, nullptr));
        OK(cuGraphicsResourceGetMappedPointer(&address, &size, resource));
        HOLDS(size == wanted && !cuMemcpyDtoH(seen.data(), address, size) && seen == pattern(wanted, 1));
        OK(cuGraphicsUnmapResources(1, &resource, nullptr));
    }
}

// While this is set, llvmpipe passes for Mesa on CUDA's GPU, and exports a part of this memory.
static VkDeviceMemory exported;
static Vulkan *vulkan;
constexpr int OFFSET = 256;

static void give_uuid(GLenum, GLuint, CUuuid *uuid) { OK(cuDeviceGetUuid(uuid, 0)); }

static int export_object(EGLDisplay, EGLContext context, const unsigned *request, int *answer) {
    HOLDS(context == eglGetCurrentContext() && request[0] == 1 && request[1] == GL_ARRAY_BUFFER && glIsBuffer(request[2]));
    answer[1] = vulkan->descriptor_of(exported), answer[4] = OFFSET;
    return 0;
}

extern "C" __eglMustCastToProperFunctionPointerType eglGetProcAddress(const char *name) {
    if (exported && !strcmp(name, "glGetUnsignedBytei_vEXT")) return (void (*)())give_uuid;
    if (exported && !strcmp(name, "eglGLInteropExportObjectMESA")) return (void (*)())export_object;
    return PFNEGLGETPROCADDRESSPROC(dlsym(RTLD_NEXT, "eglGetProcAddress"))(name);
}

static void without_a_copy() {
    vulkan = new Vulkan;
    VkBuffer memory = vulkan->new_buffer(OFFSET + 64, true, exported);
    GLuint buffer;
    glCreateBuffers(1, &buffer);
    glNamedBufferData(buffer, 64, pattern(64, 1).data(), GL_DYNAMIC_DRAW);
    CUgraphicsResource resource;
    CUdeviceptr address, first = 0;
    size_t size;
    OK(cuGraphicsGLRegisterBuffer(&resource, buffer, 0));
    for (int frame : {2, 3}) {
        Bytes expected = pattern(OFFSET + 64, frame);
        vulkan->write(memory, expected);
        OK(cuGraphicsMapResources(1, &resource, nullptr));
        OK(cuGraphicsResourceGetMappedPointer(&address, &size, resource));
        HOLDS(size == 64 && address == (first = first ? first : address) && cuMemFree(address));
        add_to_bytes<<<1, 64>>>((unsigned char *)address, 1);
        OK(cuGraphicsUnmapResources(1, &resource, nullptr));
        for (int i = 0; i < 64; i++) expected[OFFSET + i]++;
        HOLDS(vulkan->read(memory, OFFSET + 64) == expected);
    }
    // A context's end takes a mapped resource with it.
    OK(cuGraphicsMapResources(1, &resource, nullptr));
    OK(cudaDeviceReset());
    HOLDS(cuGraphicsUnregisterResource(resource) == CUDA_ERROR_INVALID_HANDLE);
}

// Mesa's AMD drivers give the four numbers of the PCI address.
static void uuid_is_mesas() {
    cudaDeviceProp device;
    OK(cudaGetDeviceProperties(&device, 0));
    int expected[4] = {device.pciDomainID, device.pciBusID, device.pciDeviceID, 0};
    HOLDS(device.pciBusID && !memcmp(&device.uuid, expected, 16));
}

int main() {
    OK(cudaFree(nullptr));
    uuid_is_mesas();
    three_channels();
    embedded();
    packed_by_choice();
    new_storage();
    without_a_copy();
    puts("passed");
}
