// A Vulkan device whose buffers, images and semaphores CUDA imports.
#pragma once

#include <algorithm>
#include <vulkan/vulkan.h>

#include "common.h"

constexpr auto BY_DESCRIPTOR = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;

struct Vulkan {
    VkPhysicalDevice physical = nullptr;
    VkDevice device;
    VkQueue queue;
    VkCommandPool pool;
    bool has_semaphores = false;

    // Takes the device that has CUDA's UUID, or else the one in software.
    Vulkan() {
        VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO};
        application.apiVersion = VK_API_VERSION_1_2;
        VkInstanceCreateInfo about = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, &application};
        VkInstance instance;
        OK(vkCreateInstance(&about, nullptr, &instance));
        VkPhysicalDevice all[16];
        uint32_t count = 16;
        CUuuid uuid;
        OK(vkEnumeratePhysicalDevices(instance, &count, all));
        OK(cuDeviceGetUuid(&uuid, 0));
        for (uint32_t i = 0; i < count && !has_semaphores; i++) {
            VkPhysicalDeviceIDProperties id = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
            VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &id};
            vkGetPhysicalDeviceProperties2(all[i], &properties);
            has_semaphores = !memcmp(id.deviceUUID, &uuid, 16);
            if (has_semaphores || properties.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) physical = all[i];
        }
        OK(!physical);
        float priority = 1;
        const char *extensions[] = {"VK_KHR_external_memory_fd", "VK_KHR_external_semaphore_fd"};
        VkPhysicalDeviceTimelineSemaphoreFeatures timelines = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES, nullptr, true};
        VkDeviceQueueCreateInfo queues = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
        VkDeviceCreateInfo wanted = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &timelines, 0, 1, &queues, 0, nullptr, 1u + has_semaphores, extensions};
        OK(vkCreateDevice(physical, &wanted, nullptr, &device));
        vkGetDeviceQueue(device, 0, 0, &queue);
        VkCommandPoolCreateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
        OK(vkCreateCommandPool(device, &commands, nullptr, &pool));
    }

    VkDeviceMemory allocate(VkMemoryRequirements needs, VkMemoryPropertyFlags flags, const void *next) {
        VkPhysicalDeviceMemoryProperties kinds;
        vkGetPhysicalDeviceMemoryProperties(physical, &kinds);
        VkMemoryAllocateInfo wanted = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, next, needs.size};
        for (auto &kind = wanted.memoryTypeIndex; !(needs.memoryTypeBits >> kind & 1) || ~kinds.memoryTypes[kind].propertyFlags & flags;) kind++;
        VkDeviceMemory memory;
        OK(vkAllocateMemory(device, &wanted, nullptr, &memory));
        return memory;
    }

    VkDeviceMemory allocate_shared(VkMemoryRequirements needs, VkImage dedicated_to = nullptr) {
        VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, nullptr, dedicated_to};
        VkExportMemoryAllocateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, &dedicated, BY_DESCRIPTOR};
        return allocate(needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, &exported);
    }

    int descriptor_of(VkDeviceMemory memory) {
        VkMemoryGetFdInfoKHR wanted = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, nullptr, memory, BY_DESCRIPTOR};
        int descriptor;
        OK(PFN_vkGetMemoryFdKHR(vkGetDeviceProcAddr(device, "vkGetMemoryFdKHR"))(device, &wanted, &descriptor));
        return descriptor;
    }

    CUexternalMemory import(VkDeviceMemory memory, size_t size, bool is_dedicated = false) {
        CUDA_EXTERNAL_MEMORY_HANDLE_DESC handle = {CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD, {descriptor_of(memory)}, size, is_dedicated};
        CUexternalMemory imported;
        OK(cuImportExternalMemory(&imported, &handle));
        return imported;
    }

    VkBuffer new_buffer(size_t size, bool is_shared, VkDeviceMemory &memory) {
        VkExternalMemoryBufferCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, nullptr, BY_DESCRIPTOR};
        VkBufferCreateInfo wanted = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, is_shared ? &external : nullptr, 0, size,
                                     VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
        VkBuffer buffer;
        VkMemoryRequirements needs;
        OK(vkCreateBuffer(device, &wanted, nullptr, &buffer));
        vkGetBufferMemoryRequirements(device, buffer, &needs);
        memory = is_shared ? allocate_shared(needs) : allocate(needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, nullptr);
        OK(vkBindBufferMemory(device, buffer, memory, 0));
        return buffer;
    }

    // Runs commands that may use a buffer of these bytes, and returns what it holds after them.
    template <typename F> Bytes run(Bytes bytes, F record) {
        VkDeviceMemory memory;
        VkBuffer staging = new_buffer(bytes.size(), false, memory);
        void *mapped;
        OK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &mapped));
        memcpy(mapped, bytes.data(), bytes.size());
        VkCommandBufferAllocateInfo wanted = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
        VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        VkCommandBuffer commands;
        OK(vkAllocateCommandBuffers(device, &wanted, &commands));
        OK(vkBeginCommandBuffer(commands, &begin));
        record(commands, staging);
        OK(vkEndCommandBuffer(commands));
        VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &commands};
        OK(vkQueueSubmit(queue, 1, &submit, nullptr));
        OK(vkQueueWaitIdle(queue));
        memcpy(bytes.data(), mapped, bytes.size());
        return bytes;
    }

    void write(VkBuffer buffer, const Bytes &bytes) {
        VkBufferCopy all = {0, 0, bytes.size()};
        run(bytes, [&](auto commands, auto staging) { vkCmdCopyBuffer(commands, staging, buffer, 1, &all); });
    }

    Bytes read(VkBuffer buffer, size_t size) {
        VkBufferCopy all = {0, 0, size};
        return run(Bytes(size), [&](auto commands, auto staging) { vkCmdCopyBuffer(commands, buffer, staging, 1, &all); });
    }
};
