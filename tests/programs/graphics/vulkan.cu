// Shares buffers, images and semaphores with Vulkan.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "vulkan.h"

static Vulkan *vulkan;

struct Image {
    VkImage image;
    CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC description;
    CUexternalMemory memory;
    CUmipmappedArray mipmap;
    int texel;
    bool has_layers;

    Image(CUDA_ARRAY3D_DESCRIPTOR shape, VkFormat format, int texel, unsigned levels, bool is_dedicated)
        : description{0, shape, levels}, texel(texel), has_layers(shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) {
        VkExternalMemoryImageCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO, nullptr, BY_DESCRIPTOR};
        auto finest = region(0);
        VkImageCreateInfo wanted = {VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, &external, shape.Flags & CUDA_ARRAY3D_CUBEMAP ? VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT : 0u,
                                    shape.Depth && !has_layers ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D, format, finest.imageExtent, levels,
                                    finest.imageSubresource.layerCount, VK_SAMPLE_COUNT_1_BIT, VK_IMAGE_TILING_OPTIMAL,
                                    VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT | VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT};
        OK(vkCreateImage(vulkan->device, &wanted, nullptr, &image));
        VkMemoryRequirements needs;
        vkGetImageMemoryRequirements(vulkan->device, image, &needs);
        if (!is_dedicated) needs.size += description.offset = 1 << 16;
        VkDeviceMemory shared = vulkan->allocate_shared(needs, is_dedicated ? image : nullptr);
        OK(vkBindImageMemory(vulkan->device, image, shared, description.offset));
        VkImageMemoryBarrier barrier = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, nullptr, 0, 0, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL,
                                        0, 0, image, {VK_IMAGE_ASPECT_COLOR_BIT, 0, levels, 0, wanted.arrayLayers}};
        auto all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
        vulkan->run(Bytes(4), [&](auto commands, auto) { vkCmdPipelineBarrier(commands, all, all, 0, 0, nullptr, 0, nullptr, 1, &barrier); });
        memory = vulkan->import(shared, needs.size, is_dedicated);
        OK(cuExternalMemoryGetMappedMipmappedArray(&mipmap, memory, &description));
    }

    ~Image() {
        OK(cuMipmappedArrayDestroy(mipmap));
        OK(cuDestroyExternalMemory(memory));
    }

    VkBufferImageCopy region(unsigned level) {
        auto &shape = description.arrayDesc;
        auto at_level = [=](size_t size) { return std::max(uint32_t(size) >> level, 1u); };
        return {0, 0, 0, {VK_IMAGE_ASPECT_COLOR_BIT, level, 0, has_layers ? uint32_t(shape.Depth) : 1}, {},
                {at_level(shape.Width), at_level(shape.Height), has_layers ? 1 : at_level(shape.Depth)}};
    }

    size_t size(int level) {
        auto box = region(level);
        return texel * box.imageExtent.width * box.imageExtent.height * box.imageExtent.depth * box.imageSubresource.layerCount;
    }

    void write(int level, const Bytes &bytes) {
        auto box = region(level);
        vulkan->run(bytes, [&](auto commands, auto staging) { vkCmdCopyBufferToImage(commands, staging, image, VK_IMAGE_LAYOUT_GENERAL, 1, &box); });
    }

    Bytes read(int level) {
        auto box = region(level);
        return vulkan->run(Bytes(size(level)), [&](auto commands, auto staging) { vkCmdCopyImageToBuffer(commands, image, VK_IMAGE_LAYOUT_GENERAL, staging, 1, &box); });
    }
};

// lavapipe exports no semaphores. There this uses the kernel's objects, as AMD's Vulkan driver does.
struct Semaphore {
    VkSemaphore semaphore;
    CUexternalSemaphore imported;
    bool is_timeline;
    int node;
    uint64_t object[2] = {};

    explicit Semaphore(bool is_timeline) : is_timeline(is_timeline) {
        CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC handle = {is_timeline ? CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD : CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD};
        if (vulkan->has_semaphores) {
            auto kind = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;
            VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr, VkSemaphoreType(is_timeline)};
            VkExportSemaphoreCreateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO, &type, VkFlags(kind)};
            VkSemaphoreCreateInfo wanted = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &exported};
            OK(vkCreateSemaphore(vulkan->device, &wanted, nullptr, &semaphore));
            VkSemaphoreGetFdInfoKHR get = {VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR, nullptr, semaphore, kind};
            OK(PFN_vkGetSemaphoreFdKHR(vkGetDeviceProcAddr(vulkan->device, "vkGetSemaphoreFdKHR"))(vulkan->device, &get, &handle.handle.fd));
        } else {
            node = open64("/dev/dri/renderD128", O_RDWR, 0);
            OK(ioctl(node, 0xc00864bf, object) || ioctl(node, 0xc01064c1, object));
            handle.handle.fd = object[1];
        }
        OK(cuImportExternalSemaphore(&imported, &handle));
    }

    // Vulkan's side. As in Mesa, a wait leaves a binary semaphore's object signalled.
    void submit(bool waits, uint64_t value) {
        if (!is_timeline) value = 0;
        if (!vulkan->has_semaphores) {
            uint64_t request[5] = {uint64_t(object), uint64_t(&value), waits ? uint64_t(INT64_MAX) : 1, 1 | 2ull << 32};
            OK(ioctl(node, waits ? 0xc02864ca : 0xc01864cd, request));
            return;
        }
        VkPipelineStageFlags stage = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
        VkTimelineSemaphoreSubmitInfo values = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, waits, &value, !waits, &value};
        VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, waits, &semaphore, &stage, 0, nullptr, !waits, &semaphore};
        OK(vkQueueSubmit(vulkan->queue, 1, &submit, nullptr));
        OK(vkQueueWaitIdle(vulkan->queue));
    }

    void wait_in(CUstream stream, uint64_t value) {
        CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS parameters = {{{value}}};
        OK(cuWaitExternalSemaphoresAsync(&imported, &parameters, 1, stream));
    }

    void signal_in(CUstream stream, uint64_t value) {
        CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS parameters = {{{value}}};
        OK(cuSignalExternalSemaphoresAsync(&imported, &parameters, 1, stream));
    }
};

constexpr int WIDTH = 20, HEIGHT = 8, SIZE = WIDTH * HEIGHT * 4;
constexpr CUDA_ARRAY3D_DESCRIPTOR PICTURE = {WIDTH, HEIGHT, 0, CU_AD_FORMAT_UNSIGNED_INT8, 4, CUDA_ARRAY3D_SURFACE_LDST};

static CUdeviceptr map_buffer(CUexternalMemory memory, size_t offset, size_t size) {
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC part = {offset, size};
    CUdeviceptr address;
    OK(cuExternalMemoryGetMappedBuffer(&address, memory, &part));
    return address;
}

static void buffers() {
    VkDeviceMemory shared;
    VkBuffer buffer = vulkan->new_buffer(8192, true, shared);
    CUexternalMemory memory = vulkan->import(shared, 8192);
    CUdeviceptr half = map_buffer(memory, 4096, 4096), whole = map_buffer(memory, 0, 8192), unwanted;
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC beyond = {4096, 1 << 30};
    SHOW("a buffer beyond the memory", cuExternalMemoryGetMappedBuffer(&unwanted, memory, &beyond));
    auto expected = plus(pattern(8192, 1), 1);
    vulkan->write(buffer, pattern(8192, 1));
    add_to_bytes<<<64, 128>>>((unsigned char *)whole, 1);
    add_to_bytes<<<32, 128>>>((unsigned char *)half, 1);
    for (int i = 4096; i < 8192; i++) expected[i]++;
    OK(cuCtxSynchronize());
    printf("overlapping buffers: %s\n", verdict(vulkan->read(buffer, 8192) == expected));
    OK(cuMemFree(half));
    OK(cuDestroyExternalMemory(memory));
    Bytes seen(8192);
    OK(cuMemcpyDtoH(seen.data(), whole, 8192));
    printf("a buffer outlives its handle: %s\n", verdict(seen == expected));
    OK(cuMemFree(whole));
}

static void copies(const char *name, CUDA_ARRAY3D_DESCRIPTOR shape, VkFormat format, int texel, unsigned levels) {
    printf("%s:", name);
    for (bool is_dedicated : {false, true}) {
        Image image(shape, format, texel, levels, is_dedicated);
        bool is_right = true;
        for (unsigned level = 0; level < levels; level++) image.write(level, pattern(image.size(level), level));
        for (unsigned level = 0; level < levels; level++) {
            is_right &= download(level_of(image.mipmap, level)) == pattern(image.size(level), level);
            upload(level_of(image.mipmap, level), pattern(image.size(level), 10 + level));
        }
        OK(cuCtxSynchronize());
        for (unsigned level = 0; level < levels; level++) is_right &= image.read(level) == pattern(image.size(level), 10 + level);
        printf(" %s", verdict(is_right));
    }
    puts("");
}

static void images() {
    copies("2D", {70, 33, 0, CU_AD_FORMAT_UNSIGNED_INT8, 4}, VK_FORMAT_R8G8B8A8_UNORM, 4, 7);
    copies("bytes", {70, 33, 0, CU_AD_FORMAT_UNSIGNED_INT8, 1}, VK_FORMAT_R8_UNORM, 1, 2);
    copies("halves", {70, 33, 0, CU_AD_FORMAT_HALF, 1}, VK_FORMAT_R16_SFLOAT, 2, 1);
    copies("3D", {9, 5, 4, CU_AD_FORMAT_FLOAT, 2}, VK_FORMAT_R32G32_SFLOAT, 8, 2);
    // With layers and only some of the levels, NVIDIA's CUDA and its Vulkan disagree about the layout.
    copies("layers of one level", {9, 5, 3, CU_AD_FORMAT_FLOAT, 4, CUDA_ARRAY3D_LAYERED}, VK_FORMAT_R32G32B32A32_SFLOAT, 16, 1);
    copies("cube of one level", {8, 8, 6, CU_AD_FORMAT_HALF, 4, CUDA_ARRAY3D_CUBEMAP}, VK_FORMAT_R16G16B16A16_SFLOAT, 8, 1);
    copies("layers of all levels", {9, 5, 3, CU_AD_FORMAT_FLOAT, 4, CUDA_ARRAY3D_LAYERED}, VK_FORMAT_R32G32B32A32_SFLOAT, 16, 4);
    copies("cube of all levels", {8, 8, 6, CU_AD_FORMAT_HALF, 4, CUDA_ARRAY3D_CUBEMAP}, VK_FORMAT_R16G16B16A16_SFLOAT, 8, 4);
    Image image(PICTURE, VK_FORMAT_R8G8B8A8_UNORM, 4, 1, false);
    CUmipmappedArray mipmap;
    image.description.arrayDesc.Height = image.description.arrayDesc.Width = 4096;
    SHOW("an image beyond the memory", cuExternalMemoryGetMappedMipmappedArray(&mipmap, image.memory, &image.description));
}

static __global__ void add_through_memory(const cudaSurfaceObject_t *surface) {
    surf2Dwrite(surf2Dread<unsigned>(*surface, 4 * threadIdx.x, blockIdx.x) + 0x01010101, *surface, 4 * threadIdx.x, blockIdx.x);
}

// Only the host orders the two APIs here, so the driver is never told that Vulkan has drawn.
static void kernels() {
    Image from(PICTURE, VK_FORMAT_R8G8B8A8_UNORM, 4, 1, true), to(PICTURE, VK_FORMAT_R8G8B8A8_UNORM, 4, 1, true);
    CUtexObject texture = texture_of(resource_of(level_of(from.mipmap, 0)));
    CUsurfObject surface = surface_of(level_of(to.mipmap, 0)), *stored;
    OK(cudaMalloc(&stored, 8));
    OK(cudaMemcpy(stored, &surface, 8, cudaMemcpyDefault));
    CUstream stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cuStreamCreate(&stream, 0));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    add_to_texels<<<HEIGHT, WIDTH, 0, stream>>>(texture, surface, 1);
    for (int i = 0; i < 30; i++) add_through_memory<<<HEIGHT, WIDTH, 0, stream>>>(stored);
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph));
    for (int frame : {1, 2}) {
        from.write(0, pattern(SIZE, frame));
        add_to_texels<<<HEIGHT, WIDTH, 0, stream>>>(texture, surface, 1);
        OK(cuStreamSynchronize(stream));
        printf("parameters: %s", verdict(to.read(0) == plus(pattern(SIZE, frame), 1)));
        to.write(0, pattern(SIZE, 10 + frame));
        add_through_memory<<<HEIGHT, WIDTH, 0, stream>>>(stored);
        OK(cuStreamSynchronize(stream));
        printf(", from memory: %s", verdict(to.read(0) == plus(pattern(SIZE, 10 + frame), 1)));
        from.write(0, pattern(SIZE, 20 + frame));
        OK(cudaGraphLaunch(executable, stream));
        OK(cuStreamSynchronize(stream));
        printf(", graph: %s\n", verdict(to.read(0) == plus(pattern(SIZE, 20 + frame), 31)));
    }
    OK(cuTexObjectDestroy(texture));
    OK(cuSurfObjectDestroy(surface));
}

// DLSS's pattern: a texture over an imported buffer, a surface for the result, and a wait in the stream.
static void frames(bool is_timeline) {
    constexpr int PITCH = 512;
    VkDeviceMemory shared;
    VkBuffer buffer = vulkan->new_buffer(PITCH * HEIGHT, true, shared);
    CUDA_RESOURCE_DESC rows = {CU_RESOURCE_TYPE_PITCH2D};
    rows.res.pitch2D = {map_buffer(vulkan->import(shared, PITCH * HEIGHT), 0, PITCH * HEIGHT), CU_AD_FORMAT_UNSIGNED_INT8, 4, WIDTH, HEIGHT, PITCH};
    Image result(PICTURE, VK_FORMAT_R8G8B8A8_UNORM, 4, 1, true);
    CUtexObject texture = texture_of(rows);
    CUsurfObject surface = surface_of(level_of(result.mipmap, 0));
    Semaphore drawn(is_timeline), done(is_timeline);
    CUstream stream;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    add_to_texels<<<HEIGHT, WIDTH, 0, stream>>>(texture, surface, 0);
    OK(cuStreamSynchronize(stream));
    printf("%s semaphores:", is_timeline ? "timeline" : "binary");
    for (int frame : {1, 2, 3}) {
        auto bytes = pattern(PITCH * HEIGHT, frame);
        auto draw = [&] { vulkan->write(buffer, bytes), drawn.submit(false, frame); };
        // Only a timeline may be waited for before its signal is submitted.
        if (!is_timeline) draw();
        drawn.wait_in(stream, frame);
        OK(cuLaunchHostFunc(stream, [](void *) { usleep(30000); }, nullptr));
        add_to_texels<<<HEIGHT, WIDTH, 0, stream>>>(texture, surface, 2);
        done.signal_in(stream, frame);
        if (is_timeline) usleep(60000), draw();
        done.submit(true, frame);
        Bytes expected;
        for (int row = 0; row < HEIGHT; row++) expected.insert(expected.end(), &bytes[row * PITCH], &bytes[row * PITCH + 4 * WIDTH]);
        printf(" %s", verdict(result.read(0) == plus(expected, 2)));
    }
    puts("");
    OK(cuStreamSynchronize(stream));
    OK(cuSurfObjectDestroy(surface));
}

int main(int argc, char **argv) {
    setbuf(stdout, nullptr);
    OK(cudaFree(nullptr));
    vulkan = new Vulkan;
    void (*parts[])() = {buffers, images, kernels, [] { frames(false); }, [] { frames(true); }};
    // An argument chooses one part.
    for (int part = 0; part < 5; part++)
        if (argc < 2 || atoi(argv[1]) == part) parts[part]();
}
