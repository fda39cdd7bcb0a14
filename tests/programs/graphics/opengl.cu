// Shares every kind of OpenGL object, through EGL or, with the argument `glx`, in a window.
#define GL_GLEXT_PROTOTYPES
#define CUDA_ENABLE_DEPRECATED
#include <GL/freeglut.h>
#include <algorithm>
#include <thread>
#include <unistd.h>

#include "common.h"
#include "egl.h"
#include <cudaGL.h>

constexpr int WIDTH = 12, HEIGHT = 6;

static GLuint new_buffer(const Bytes &bytes) {
    GLuint buffer;
    glCreateBuffers(1, &buffer);
    glNamedBufferData(buffer, bytes.size(), bytes.data(), GL_DYNAMIC_DRAW);
    return buffer;
}

static Bytes read_buffer(GLuint buffer, size_t size) {
    Bytes bytes(size);
    glGetNamedBufferSubData(buffer, 0, size, bytes.data());
    return bytes;
}

static GLuint new_texture(GLenum internal, GLenum format, GLenum type, const Bytes &bytes) {
    GLuint texture;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
    glTexImage2D(GL_TEXTURE_2D, 0, internal, WIDTH, HEIGHT, 0, format, type, bytes.data());
    return texture;
}

static Bytes read_texture(GLuint texture, int level, size_t size, GLenum format = GL_RGBA, GLenum type = GL_UNSIGNED_BYTE) {
    Bytes bytes(size);
    glGetTextureImage(texture, level, format, type, size, bytes.data());
    return bytes;
}

static CUarray array_of(CUgraphicsResource resource, int layer = 0, int level = 0) {
    CUarray array;
    OK(cuGraphicsSubResourceGetMappedArray(&array, resource, layer, level));
    return array;
}

static unsigned char *pointer_of(CUgraphicsResource resource, size_t *size = nullptr) {
    CUdeviceptr address;
    size_t unwanted;
    OK(cuGraphicsResourceGetMappedPointer(&address, size ? size : &unwanted, resource));
    return (unsigned char *)address;
}

static void print_shape(CUarray array) {
    auto shape = describe(array);
    printf(" %zux%zux%zu/%x", shape.Width, shape.Height, shape.Depth, shape.Flags);
}

static void buffers() {
    CUstream stream;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    auto bytes = pattern(1000, 1);
    GLuint names[2] = {new_buffer(bytes)};
    glCreateBuffers(1, &names[1]);
    glNamedBufferStorage(names[1], 1000, bytes.data(), 0);
    CUgraphicsResource resources[2];
    for (int i : {0, 1}) OK(cuGraphicsGLRegisterBuffer(&resources[i], names[i], 0));
    for (int round : {1, 2}) {
        size_t size;
        OK(cuGraphicsMapResources(2, resources, stream));
        OK(cuLaunchHostFunc(stream, [](void *) { usleep(50000); }, nullptr));
        for (auto resource : resources) add_to_bytes<<<10, 100, 0, stream>>>(pointer_of(resource, &size), 1);
        OK(cuGraphicsUnmapResources(2, resources, stream));
        printf("buffer of %zu: %s, immutable: %s\n", size, verdict(read_buffer(names[0], 1000) == plus(pattern(1000, round), 1)),
               verdict(read_buffer(names[1], 1000) == plus(bytes, round)));
        glNamedBufferSubData(names[0], 0, 1000, pattern(1000, 2).data());
    }

    size_t size;
    Bytes seen(1000);
    glNamedBufferSubData(names[0], 0, 1000, pattern(1000, 3).data());
    OK(cuGraphicsResourceSetMapFlags(resources[0], CU_GRAPHICS_MAP_RESOURCE_FLAGS_READ_ONLY));
    OK(cuGraphicsMapResources(1, resources, nullptr));
    auto address = CUdeviceptr(pointer_of(resources[0], &size));
    OK(cuMemcpyDtoH(seen.data(), address, size));
    OK(cuGraphicsUnmapResources(1, resources, nullptr));
    printf("read only: %s\n", verdict(seen == pattern(1000, 3)));

    OK(cuGraphicsResourceSetMapFlags(resources[1], CU_GRAPHICS_MAP_RESOURCE_FLAGS_WRITE_DISCARD));
    OK(cuGraphicsMapResources(1, &resources[1], nullptr));
    OK(cuMemsetD8(CUdeviceptr(pointer_of(resources[1])), 7, 1000));
    OK(cuGraphicsUnmapResources(1, &resources[1], nullptr));
    printf("write and discard: %s\n", verdict(read_buffer(names[1], 1000) == Bytes(1000, 7)));
    for (auto resource : resources) OK(cuGraphicsUnregisterResource(resource));
}

static void format(const char *name, GLenum internal, GLenum layout, GLenum type, int texel) {
    size_t size = WIDTH * HEIGHT * texel;
    GLuint texture = new_texture(internal, layout, type, pattern(size, internal));
    OK(glGetError());
    CUgraphicsResource resource;
    if (int status = cuGraphicsGLRegisterImage(&resource, texture, GL_TEXTURE_2D, 0)) return (void)SHOW(name, status);
    OK(cuGraphicsMapResources(1, &resource, nullptr));
    CUarray array = array_of(resource);
    auto shape = describe(array);
    printf("%s: %u of %#x", name, shape.NumChannels, shape.Format);
    // Three channels are mapped as four, and the last has no meaning.
    size_t mapped_texel = download(array).size() / (WIDTH * HEIGHT);
    Bytes seen, padded, whole = download(array), next = pattern(size, 1);
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        seen.insert(seen.end(), &whole[i * mapped_texel], &whole[i * mapped_texel] + texel);
        padded.insert(padded.end(), &next[i * texel], &next[i * texel] + texel);
        padded.resize((i + 1) * mapped_texel);
    }
    printf(", read %s", verdict(seen == pattern(size, internal)));
    upload(array, padded);
    OK(cuGraphicsUnmapResources(1, &resource, nullptr));
    printf(", written %s", verdict(read_texture(texture, 0, size, layout, type) == next));
    puts("");
    OK(cuGraphicsUnregisterResource(resource));
}

static void formats() {
#define FORMAT(name, layout, type, texel) format(#name, GL_##name, GL_##layout, GL_##type, texel)
#define FAMILY(base, floats, integers, layout, integer_layout, channels) \
    FORMAT(base##8, layout, UNSIGNED_BYTE, channels), FORMAT(base##16, layout, UNSIGNED_SHORT, 2 * channels); \
    NUMBERS(base, floats, integers, layout, integer_layout, channels)
#define NUMBERS(base, floats, integers, layout, integer_layout, channels) \
    FORMAT(base##16F##floats, layout, HALF_FLOAT, 2 * channels), FORMAT(base##32F##floats, layout, FLOAT, 4 * channels); \
    FORMAT(base##8UI##integers, integer_layout, UNSIGNED_BYTE, channels), FORMAT(base##8I##integers, integer_layout, BYTE, channels); \
    FORMAT(base##16UI##integers, integer_layout, UNSIGNED_SHORT, 2 * channels), FORMAT(base##16I##integers, integer_layout, SHORT, 2 * channels); \
    FORMAT(base##32UI##integers, integer_layout, UNSIGNED_INT, 4 * channels), FORMAT(base##32I##integers, integer_layout, INT, 4 * channels)
    FAMILY(R, , , RED, RED_INTEGER, 1);
    FAMILY(RG, , , RG, RG_INTEGER, 2);
    FAMILY(RGBA, , , RGBA, RGBA_INTEGER, 4);
    FAMILY(ALPHA, _ARB, _EXT, ALPHA, ALPHA_INTEGER, 1);
    FAMILY(LUMINANCE, _ARB, _EXT, RED, RED_INTEGER, 1);
    FAMILY(INTENSITY, _ARB, _EXT, RED, RED_INTEGER, 1);
    NUMBERS(LUMINANCE_ALPHA, _ARB, _EXT, LUMINANCE_ALPHA, LUMINANCE_ALPHA_INTEGER_EXT, 2);
    FORMAT(LUMINANCE8_ALPHA8, LUMINANCE_ALPHA, UNSIGNED_BYTE, 2), FORMAT(LUMINANCE16_ALPHA16, LUMINANCE_ALPHA, UNSIGNED_SHORT, 4);
    FORMAT(RED, RED, UNSIGNED_BYTE, 1), FORMAT(RG, RG, UNSIGNED_BYTE, 2), FORMAT(RGBA, RGBA, UNSIGNED_BYTE, 4);
    FORMAT(ALPHA, ALPHA, UNSIGNED_BYTE, 1), FORMAT(LUMINANCE, RED, UNSIGNED_BYTE, 1), FORMAT(INTENSITY, RED, UNSIGNED_BYTE, 1);
    FORMAT(LUMINANCE_ALPHA, LUMINANCE_ALPHA, UNSIGNED_BYTE, 2);
    // NVIDIA's manual lists none of the rest.
    FORMAT(SRGB8_ALPHA8, RGBA, UNSIGNED_BYTE, 4);
    FORMAT(R8_SNORM, RED, BYTE, 1), FORMAT(RG8_SNORM, RG, BYTE, 2), FORMAT(RGBA8_SNORM, RGBA, BYTE, 4);
    FORMAT(R16_SNORM, RED, SHORT, 2), FORMAT(RG16_SNORM, RG, SHORT, 4), FORMAT(RGBA16_SNORM, RGBA, SHORT, 8);
    FORMAT(RGB, RGB, UNSIGNED_BYTE, 3), FORMAT(RGB8, RGB, UNSIGNED_BYTE, 3), FORMAT(SRGB8, RGB, UNSIGNED_BYTE, 3);
    FORMAT(RGB16F, RGB, HALF_FLOAT, 6), FORMAT(RGB32F, RGB, FLOAT, 12), FORMAT(RGB8UI, RGB_INTEGER, UNSIGNED_BYTE, 3);
    FORMAT(RGB16, RGB, UNSIGNED_SHORT, 6), FORMAT(RGB16I, RGB_INTEGER, SHORT, 6), FORMAT(RGB32UI, RGB_INTEGER, UNSIGNED_INT, 12);
    FORMAT(RGB10_A2, RGBA, UNSIGNED_INT_2_10_10_10_REV, 4), FORMAT(R11F_G11F_B10F, RGB, UNSIGNED_INT_10F_11F_11F_REV, 4);
    FORMAT(DEPTH_COMPONENT32F, DEPTH_COMPONENT, FLOAT, 4), FORMAT(DEPTH24_STENCIL8, DEPTH_STENCIL, UNSIGNED_INT_24_8, 4);
}

// Reads and writes each level as part of the mipmap, and then the last layer of the last level alone.
static void target(const char *name, GLenum target, int width, int height, int depth, int levels) {
    GLuint texture;
    glCreateTextures(target, 1, &texture);
    bool is_cube = target == GL_TEXTURE_CUBE_MAP, is_flat = depth == 1;
    if (is_flat || is_cube) glTextureStorage2D(texture, levels, GL_RGBA8, width, height);
    else glTextureStorage3D(texture, levels, GL_RGBA8, width, height, depth);
    std::vector<size_t> sizes;
    for (int level = 0; level < levels; level++) {
        int w = std::max(width >> level, 1), h = std::max(height >> level, 1);
        int d = target == GL_TEXTURE_3D ? std::max(depth >> level, 1) : depth;
        sizes.push_back(4 * w * h * d);
        auto bytes = pattern(sizes[level], level);
        if (is_flat) glTextureSubImage2D(texture, level, 0, 0, w, h, GL_RGBA, GL_UNSIGNED_BYTE, bytes.data());
        else glTextureSubImage3D(texture, level, 0, 0, 0, w, h, d, GL_RGBA, GL_UNSIGNED_BYTE, bytes.data());
    }
    OK(glGetError());
    CUgraphicsResource resource;
    CUmipmappedArray mipmap;
    if (int status = cuGraphicsGLRegisterImage(&resource, texture, target, 0)) return (void)SHOW(name, status);
    OK(cuGraphicsMapResources(1, &resource, nullptr));
    OK(cuGraphicsResourceGetMappedMipmappedArray(&mipmap, resource));
    printf("%s:", name);
    bool is_right = true;
    for (int level = 0; level < levels; level++) {
        // NVIDIA copies a cube only face by face.
        for (size_t face = 0, size = sizes[level] / 6; is_cube && face < 6; face++) {
            CUarray array = array_of(resource, face, level);
            is_right &= !memcmp(download(array).data(), &pattern(sizes[level], level)[face * size], size);
            Bytes next = pattern(sizes[level], 10 + level);
            upload(array, Bytes(next.begin() + face * size, next.end()));
        }
        if (is_cube) continue;
        print_shape(level_of(mipmap, level));
        is_right &= download(level_of(mipmap, level)) == pattern(sizes[level], level);
        upload(level_of(mipmap, level), pattern(sizes[level], 10 + level));
    }
    OK(cuGraphicsUnmapResources(1, &resource, nullptr));
    for (int level = 0; level < levels; level++) is_right &= read_texture(texture, level, sizes[level]) == pattern(sizes[level], 10 + level);
    printf(" %s; part", verdict(is_right));

    int layers = target == GL_TEXTURE_3D ? 1 : depth, last = levels - 1;
    OK(cuGraphicsMapResources(1, &resource, nullptr));
    CUarray part = array_of(resource, layers - 1, last), beyond;
    print_shape(part);
    auto whole = pattern(sizes[last], 10 + last), seen = download(part), changed = plus(seen, 1);
    is_right = seen.size() == whole.size() / layers && std::equal(seen.rbegin(), seen.rend(), whole.rbegin());
    upload(part, changed);
    int no_layer = cuGraphicsSubResourceGetMappedArray(&beyond, resource, layers, 0);
    int no_level = cuGraphicsSubResourceGetMappedArray(&beyond, resource, 0, 20);
    OK(cuGraphicsUnmapResources(1, &resource, nullptr));
    std::copy(changed.rbegin(), changed.rend(), whole.rbegin());
    printf(" %s; beyond %d %d\n", verdict(is_right && read_texture(texture, last, sizes[last]) == whole), no_layer, no_level);
    OK(cuGraphicsUnregisterResource(resource));
}

// OpenGL draws, a kernel adds to that in a renderbuffer, and the objects serve for a second frame.
static void kernels() {
    constexpr size_t SIZE = WIDTH * HEIGHT * 4;
    GLuint texture = new_texture(GL_RGBA8, GL_RGBA, GL_UNSIGNED_BYTE, pattern(SIZE, 1)), renderbuffer, framebuffer;
    glCreateRenderbuffers(1, &renderbuffer);
    glNamedRenderbufferStorage(renderbuffer, GL_RGBA8, WIDTH, HEIGHT);
    glCreateFramebuffers(1, &framebuffer);
    glNamedFramebufferRenderbuffer(framebuffer, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, renderbuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    CUgraphicsResource resources[2];
    OK(cuGraphicsGLRegisterImage(&resources[0], texture, GL_TEXTURE_2D, CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY | CU_GRAPHICS_REGISTER_FLAGS_TEXTURE_GATHER));
    OK(cuGraphicsGLRegisterImage(&resources[1], renderbuffer, GL_RENDERBUFFER, CU_GRAPHICS_REGISTER_FLAGS_SURFACE_LDST));
    CUtexObject from = 0;
    CUsurfObject to = 0;
    for (int frame : {1, 2}) {
        glTextureSubImage2D(texture, 0, 0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, pattern(SIZE, frame).data());
        glClearColor(1, 1, 1, 1);
        glClear(GL_COLOR_BUFFER_BIT);
        OK(cuGraphicsMapResources(2, resources, nullptr));
        if (!from) from = texture_of(resource_of(array_of(resources[0]))), to = surface_of(array_of(resources[1]));
        printf("frame %d:", frame), print_shape(array_of(resources[0])), print_shape(array_of(resources[1]));
        add_to_texels<<<HEIGHT - 1, WIDTH>>>(from, to, 3);
        OK(cuGraphicsUnmapResources(2, resources, nullptr));
        Bytes seen(SIZE), expected = plus(pattern(SIZE, frame), 3);
        std::fill(expected.end() - 4 * WIDTH, expected.end(), 255);
        glReadPixels(0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, seen.data());
        printf(" %s\n", verdict(seen == expected));
    }
    for (auto resource : resources) OK(cuGraphicsUnregisterResource(resource));
}

static void state() {
    constexpr size_t SIZE = WIDTH * HEIGHT * 4;
    GLuint texture = new_texture(GL_RGBA8, GL_RGBA, GL_UNSIGNED_BYTE, pattern(SIZE, 1)), buffer = new_buffer(pattern(64, 1));
    GLuint other_texture = new_texture(GL_RGBA8, GL_RGBA, GL_UNSIGNED_BYTE, pattern(SIZE, 2)), other_buffer = new_buffer(pattern(64, 2));
    const GLenum STORE[] = {GL_PACK_ROW_LENGTH,   GL_PACK_SKIP_ROWS,   GL_PACK_SKIP_PIXELS,   GL_PACK_ALIGNMENT,
                            GL_UNPACK_ROW_LENGTH, GL_UNPACK_SKIP_ROWS, GL_UNPACK_SKIP_PIXELS, GL_UNPACK_ALIGNMENT};
    const GLenum TARGETS[][2] = {{GL_PIXEL_PACK_BUFFER, GL_PIXEL_PACK_BUFFER_BINDING}, {GL_PIXEL_UNPACK_BUFFER, GL_PIXEL_UNPACK_BUFFER_BINDING},
                                 {GL_COPY_READ_BUFFER, GL_COPY_READ_BUFFER_BINDING},   {GL_COPY_WRITE_BUFFER, GL_COPY_WRITE_BUFFER_BINDING},
                                 {GL_ARRAY_BUFFER, GL_ARRAY_BUFFER_BINDING}};
    auto has = [](GLenum name, GLuint expected) {
        GLint value;
        glGetIntegerv(name, &value);
        return GLuint(value) == expected;
    };
    for (auto name : STORE) glPixelStorei(name, 8);
    for (auto target : TARGETS) glBindBuffer(target[0], other_buffer);
    glPixelTransferf(GL_RED_SCALE, 0);
    glLineWidth(-1);
    CUgraphicsResource resources[2];
    OK(cuGraphicsGLRegisterImage(&resources[0], texture, GL_TEXTURE_2D, 0));
    OK(cuGraphicsGLRegisterBuffer(&resources[1], buffer, 0));
    OK(cuGraphicsMapResources(2, resources, nullptr));
    upload(array_of(resources[0]), plus(download(array_of(resources[0])), 1));
    add_to_bytes<<<1, 64>>>(pointer_of(resources[1]), 1);
    OK(cuGraphicsUnmapResources(2, resources, nullptr));
    for (auto resource : resources) OK(cuGraphicsUnregisterResource(resource));
    printf("the program's error: %#x", glGetError());
    printf(", then %#x\n", glGetError());
    bool is_kept = has(GL_TEXTURE_BINDING_2D, other_texture) && has(GL_RED_SCALE, 0);
    for (auto name : STORE) is_kept &= has(name, 8), glPixelStorei(name, name == GL_PACK_ALIGNMENT || name == GL_UNPACK_ALIGNMENT);
    for (auto target : TARGETS) is_kept &= has(target[1], other_buffer), glBindBuffer(target[0], 0);
    glPixelTransferf(GL_RED_SCALE, 1);
    printf("state: %s, contents: %s\n", verdict(is_kept),
           verdict(read_texture(texture, 0, SIZE) == plus(pattern(SIZE, 1), 1) && read_buffer(buffer, 64) == plus(pattern(64, 1), 1)));
}

static void old_calls() {
    GLuint buffer = new_buffer(pattern(64, 1));
    CUdeviceptr address = 0;
    size_t size = 0;
    SHOW("old: start", cuGLInit());
    SHOW("old: map before registering", cuGLMapBufferObject(&address, &size, buffer));
    SHOW("old: register", cuGLRegisterBufferObject(buffer));
    SHOW("old: register again", cuGLRegisterBufferObject(buffer));
    SHOW("old: flags", cuGLSetBufferObjectMapFlags(buffer, 0));
    SHOW("old: bad flags", cuGLSetBufferObjectMapFlags(buffer, 3));
    SHOW("old: unmap before mapping", cuGLUnmapBufferObject(buffer));
    OK(cuGLMapBufferObject(&address, &size, buffer));
    add_to_bytes<<<1, size>>>((unsigned char *)address, 1);
    SHOW("old: map again", cuGLMapBufferObject(&address, &size, buffer));
    OK(cuGLUnmapBufferObject(buffer));
    OK(cuGLMapBufferObjectAsync(&address, &size, buffer, nullptr));
    add_to_bytes<<<1, size>>>((unsigned char *)address, 1);
    OK(cuGLUnmapBufferObjectAsync(buffer, nullptr));
    printf("old: %s\n", verdict(read_buffer(buffer, 64) == plus(pattern(64, 1), 2)));
    SHOW("old: unregister", cuGLUnregisterBufferObject(buffer));
    SHOW("old: unregister again", cuGLUnregisterBufferObject(buffer));
    CUcontext context;
    OK(cuGLCtxCreate(&context, 0, 0));
    OK(cuCtxDestroy(context));
}

static void misuse() {
    GLuint buffer = new_buffer(pattern(64, 1)), texture = new_texture(GL_RGBA8, GL_RGBA, GL_UNSIGNED_BYTE, pattern(WIDTH * HEIGHT * 4, 1));
    GLuint empty_buffer, empty_texture, multisampled;
    glCreateBuffers(1, &empty_buffer);
    glCreateTextures(GL_TEXTURE_2D, 1, &empty_texture);
    glCreateRenderbuffers(1, &multisampled);
    glNamedRenderbufferStorageMultisample(multisampled, 4, GL_RGBA8, 8, 8);
    CUgraphicsResource linear, image, other;
    CUdeviceptr address;
    CUarray array;
    CUmipmappedArray mipmap;
    CUdevice devices[4] = {-1};
    size_t size;
    unsigned count = 0;
    SHOW("devices", cuGLGetDevices(&count, devices, 4, CU_GL_DEVICE_LIST_ALL));
    printf("%u, which is %d\n", count, devices[0]);
    SHOW("devices of the next frame", cuGLGetDevices(&count, devices, 4, CU_GL_DEVICE_LIST_NEXT_FRAME));
    SHOW("devices of a bad list", cuGLGetDevices(&count, devices, 4, CUGLDeviceList(9)));
    SHOW("buffer 0", cuGraphicsGLRegisterBuffer(&other, 0, 0));
    SHOW("unknown buffer", cuGraphicsGLRegisterBuffer(&other, 9999, 0));
    SHOW("empty buffer", cuGraphicsGLRegisterBuffer(&other, empty_buffer, 0));
    for (int flags : {3, 4, 8, 16}) printf("flags %d, ", flags), SHOW("buffer", cuGraphicsGLRegisterBuffer(&other, new_buffer(pattern(64, 1)), flags));
    for (int flags : {3, 16}) printf("flags %d, ", flags), SHOW("texture", cuGraphicsGLRegisterImage(&other, texture, GL_TEXTURE_2D, flags));
    SHOW("unknown texture", cuGraphicsGLRegisterImage(&other, 9999, GL_TEXTURE_2D, 0));
    SHOW("unknown renderbuffer", cuGraphicsGLRegisterImage(&other, 9999, GL_RENDERBUFFER, 0));
    SHOW("empty texture", cuGraphicsGLRegisterImage(&other, empty_texture, GL_TEXTURE_2D, 0));
    SHOW("another target", cuGraphicsGLRegisterImage(&other, texture, GL_TEXTURE_3D, 0));
    SHOW("no target", cuGraphicsGLRegisterImage(&other, texture, 1, 0));
    SHOW("multisampled", cuGraphicsGLRegisterImage(&other, multisampled, GL_RENDERBUFFER, 0));
    OK(cuGraphicsGLRegisterBuffer(&linear, buffer, 0));
    OK(cuGraphicsGLRegisterImage(&image, texture, GL_TEXTURE_2D, 0));
    SHOW("unmapped: unmap", cuGraphicsUnmapResources(1, &linear, nullptr));
    SHOW("unmapped: pointer", cuGraphicsResourceGetMappedPointer(&address, &size, linear));
    SHOW("unmapped: array", cuGraphicsSubResourceGetMappedArray(&array, image, 0, 0));
    SHOW("unmapped: mipmap", cuGraphicsResourceGetMappedMipmappedArray(&mipmap, image));
    SHOW("bad map flags", cuGraphicsResourceSetMapFlags(linear, 3));
    SHOW("map nothing", cuGraphicsMapResources(0, &linear, nullptr));
    OK(cuGraphicsMapResources(1, &linear, nullptr));
    CUgraphicsResource both[] = {image, linear};
    SHOW("map again", cuGraphicsMapResources(2, both, nullptr));
    SHOW("map the other", cuGraphicsMapResources(1, &image, nullptr));
    SHOW("mapped: flags", cuGraphicsResourceSetMapFlags(linear, 0));
    SHOW("an image's pointer", cuGraphicsResourceGetMappedPointer(&address, &size, image));
    SHOW("a buffer's array", cuGraphicsSubResourceGetMappedArray(&array, linear, 0, 0));
    SHOW("a buffer's mipmap", cuGraphicsResourceGetMappedMipmappedArray(&mipmap, linear));
    SHOW("unregister while mapped", cuGraphicsUnregisterResource(linear));
    OK(cuGraphicsUnmapResources(1, &image, nullptr));
    CUcontext context;
    OK(cuCtxGetCurrent(&context));
    std::thread([&] {
        OK(cuCtxSetCurrent(context));
        SHOW("no OpenGL: devices", cuGLGetDevices(&count, devices, 4, CU_GL_DEVICE_LIST_ALL));
        SHOW("no OpenGL: register", cuGraphicsGLRegisterBuffer(&other, buffer, 0));
        SHOW("no OpenGL: map", cuGraphicsMapResources(1, &image, nullptr));
    }).join();
    SHOW("OpenGL's error", glGetError());
}

int main(int argc, char **argv) {
    setbuf(stdout, nullptr);
    if (argc > 1 && !strcmp(argv[1], "glx")) glutInit(&argc, argv), glutCreateWindow("test");
    else start_egl(EGL_OPENGL_API);
    glPixelStorei(GL_PACK_ALIGNMENT, 1), glPixelStorei(GL_UNPACK_ALIGNMENT, 1);
    OK(cudaFree(nullptr));
    auto targets = [] {
        target("2D", GL_TEXTURE_2D, 13, 6, 1, 4);
        target("rectangle", GL_TEXTURE_RECTANGLE, 13, 6, 1, 1);
        target("cube", GL_TEXTURE_CUBE_MAP, 8, 8, 6, 2);
        target("3D", GL_TEXTURE_3D, 9, 5, 4, 2);
        target("2D array", GL_TEXTURE_2D_ARRAY, 9, 5, 3, 3);
        target("cube array", GL_TEXTURE_CUBE_MAP_ARRAY, 4, 4, 12, 2);
    };
    void (*parts[])() = {buffers, formats, targets, kernels, state, old_calls, misuse};
    // A second argument chooses one part.
    for (int part = 0; part < 7; part++)
        if (argc < 3 || atoi(argv[2]) == part) parts[part]();
}
