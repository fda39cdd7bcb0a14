// Shares resources of Direct3D 11 through NVIDIA's runtime, and a texture of OpenGL's.
#define COBJMACROS
#include <d3d11.h>

#include "graphics.h"
#include <GL/gl.h>

static ID3D11Device *device;
static ID3D11DeviceContext *context;
static int (*register_resource)(CUgraphicsResource *, void *, unsigned);

CUresult cuGraphicsGLRegisterImage(CUgraphicsResource *, GLuint, GLenum, unsigned);

// CUDA must find seed 1 in this part, and leaves seed 2 there.
static void exchange(CUgraphicsResource resource, int layer, int level, int depth, int size) {
    unsigned char bytes[4 * BYTES];
    CUarray array;
    CUdeviceptr address;
    size_t mapped;
    OK(cuGraphicsMapResources(1, &resource, NULL));
    if (depth) {
        OK(cuGraphicsSubResourceGetMappedArray(&array, resource, layer, level));
        copy_array(array, depth, bytes, 1);
    } else {
        OK(cuGraphicsResourceGetMappedPointer(&address, &mapped, resource));
        HOLDS(mapped == size && !cuMemcpyDtoH(bytes, address, size));
    }
    HOLDS(is_filled(bytes, size, 1));
    fill(bytes, size, 2);
    if (depth) copy_array(array, depth, bytes, 0);
    else OK(cuMemcpyHtoD(address, bytes, size));
    OK(cuGraphicsUnmapResources(1, &resource, NULL));
    OK(cuGraphicsUnregisterResource(resource));
}

// `both` has the resource and one to read it through. A buffer has no depth.
static void share(ID3D11Resource **both, int layer, int level, int levels, int row, int height, int depth) {
    int part = layer * levels + level, rows = height * (depth ? depth : 1);
    unsigned char bytes[4 * BYTES];
    CUgraphicsResource resource;
    D3D11_MAPPED_SUBRESOURCE mapped;
    fill(bytes, row * rows, 1);
    OK(register_resource(&resource, both[0], 0));
    ID3D11DeviceContext_UpdateSubresource(context, both[0], part, NULL, bytes, row, row * height);
    exchange(resource, layer, level, depth, row * rows);
    ID3D11DeviceContext_CopyResource(context, both[1], both[0]);
    OK(ID3D11DeviceContext_Map(context, both[1], part, D3D11_MAP_READ, 0, &mapped));
    for (int i = 0; i < rows; i++)
        memcpy(bytes + i * row, (char *)mapped.pData + i / height * mapped.DepthPitch + i % height * mapped.RowPitch, row);
    HOLDS(is_filled(bytes, row * rows, 2));
    HOLDS(ID3D11Resource_Release(both[0]) == 0);
}

#define CREATE(Kind, description) \
    OK(ID3D11Device_Create##Kind(device, &description, NULL, (void *)&both[0])); \
    description.Usage = D3D11_USAGE_STAGING, description.BindFlags = 0, description.CPUAccessFlags = D3D11_CPU_ACCESS_READ; \
    OK(ID3D11Device_Create##Kind(device, &description, NULL, (void *)&both[1]))

static void direct3d(HMODULE runtime) {
    int (*device_of)(int *, IDXGIAdapter *) = (void *)GetProcAddress(runtime, "cudaD3D11GetDevice");
    int (*devices_of)(unsigned *, int *, unsigned, ID3D11Device *, int) = (void *)GetProcAddress(runtime, "cudaD3D11GetDevices");
    register_resource = (void *)GetProcAddress(runtime, "cudaGraphicsD3D11RegisterResource");
    IDXGIDevice *dxgi;
    IDXGIAdapter *adapter;
    ID3D11Resource *both[2];
    int first = -1, second = -1;
    unsigned count = 0;
    OK(D3D11CreateDevice(NULL, D3D_DRIVER_TYPE_HARDWARE, NULL, 0, NULL, 0, D3D11_SDK_VERSION, &device, NULL, &context));
    OK(ID3D11Device_QueryInterface(device, &IID_IDXGIDevice, (void **)&dxgi));
    OK(IDXGIDevice_GetAdapter(dxgi, &adapter));
    HOLDS(!device_of(&first, adapter) && !devices_of(&count, &second, 1, device, 1) && count == 1 && !first && !second);

    const int SAMPLED = D3D11_BIND_SHADER_RESOURCE;
    D3D11_BUFFER_DESC buffer = {BYTES, 0, D3D11_BIND_VERTEX_BUFFER};
    CREATE(Buffer, buffer);
    share(both, 0, 0, 1, BYTES, 1, 0);
    D3D11_TEXTURE1D_DESC line = {WIDTH, 1, 1, DXGI_FORMAT_R16G16_UINT, 0, SAMPLED};
    CREATE(Texture1D, line);
    share(both, 0, 0, 1, ROW, 1, 1);
    D3D11_TEXTURE2D_DESC picture = {2 * WIDTH, 2 * HEIGHT, 2, 1, DXGI_FORMAT_B8G8R8A8_UNORM, {1}, 0, SAMPLED};
    CREATE(Texture2D, picture);
    share(both, 0, 1, 2, ROW, HEIGHT, 1);
    D3D11_TEXTURE2D_DESC cube = {8, 8, 2, 6, DXGI_FORMAT_R8G8B8A8_UNORM, {1}, 0, SAMPLED, 0, D3D11_RESOURCE_MISC_TEXTURECUBE};
    CREATE(Texture2D, cube);
    share(both, 4, 1, 2, 16, 4, 1);
    D3D11_TEXTURE3D_DESC volume = {WIDTH, HEIGHT, 3, 1, DXGI_FORMAT_R32_UINT, 0, SAMPLED};
    CREATE(Texture3D, volume);
    share(both, 0, 0, 1, ROW, HEIGHT, 3);

    CUgraphicsResource resource;
    D3D11_TEXTURE2D_DESC packed = {8, 8, 1, 1, DXGI_FORMAT_R10G10B10A2_UNORM, {1}, 0, SAMPLED};
    CREATE(Texture2D, packed);
    HOLDS(register_resource(&resource, both[0], 0) && register_resource(&resource, device, 0) && register_resource(&resource, NULL, 0));
}

static void opengl(void) {
    HDC window = GetDC(CreateWindowA("static", "", 0, 0, 0, 64, 64, NULL, NULL, NULL, NULL));
    PIXELFORMATDESCRIPTOR format = {sizeof format, 1, PFD_DRAW_TO_WINDOW | PFD_SUPPORT_OPENGL};
    HOLDS(SetPixelFormat(window, ChoosePixelFormat(window, &format), &format) && wglMakeCurrent(window, wglCreateContext(window)));
    unsigned char bytes[BYTES];
    GLuint texture;
    CUgraphicsResource resource;
    fill(bytes, BYTES, 1);
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, WIDTH, HEIGHT, 0, GL_RGBA, GL_UNSIGNED_BYTE, bytes);
    OK(cuGraphicsGLRegisterImage(&resource, texture, GL_TEXTURE_2D, 0));
    exchange(resource, 0, 0, 1, BYTES);
    glGetTexImage(GL_TEXTURE_2D, 0, GL_RGBA, GL_UNSIGNED_BYTE, bytes);
    HOLDS(is_filled(bytes, BYTES, 2) && !glGetError());
}

int main(void) {
    direct3d(LoadLibraryA("cudart64_12.dll"));
    opengl();
    puts("passed");
}
