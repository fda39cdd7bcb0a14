#!/bin/sh
# Runs a command on two GPUs, for RCCL, with its sockets on the loopback interface.
#
# RCCL also looks for each GPU in sysfs. So without an AMD GPU, the command gets a mount namespace whose
# /sys/class describes the two virtual ones.
set -e
export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_RAS_ENABLE=0
if [ -d /sys/class/kfd ]; then
    exec "$@"
elif [ "$1" != --describe ]; then
    export ZLUDA_DEVICE=virtual ZLUDA_VGPU_DEVICES=2
    exec unshare --map-root-user --mount sh "$0" --describe "$@"
fi
shift
mount -t tmpfs tmpfs /sys/class
mkdir /sys/class/pci_bus
for bus in 3 4; do
    port=/sys/class/devices/pci0000:00/0000:00:0$bus.0
    gpu=$port/0000:0$bus:00.0
    node=/sys/class/kfd/kfd/topology/nodes/$((bus - 2))
    mkdir -p "$gpu" "$port/pci_bus/0000:0$bus" "$node/io_links"
    ln -s "$port/pci_bus/0000:0$bus" /sys/class/pci_bus
    echo 0x030000 >"$gpu/class"
    echo 0 >"$gpu/numa_node"
    echo $bus >"$node/gpu_id"
    printf 'location_id %d\ndomain 0\nvendor_id 4098\nunique_id %d\n' $((bus << 8)) $bus >"$node/properties"
done
exec "$@"
