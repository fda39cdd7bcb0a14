#!/bin/sh
# Runs on the host. Docker refuses a device that does not exist, so without an AMD GPU the container
# gets /dev/null under these names, and programs run on the virtual GPU.
set -eu
folder="$(dirname "$0")/devices"
mkdir -p "$folder"
for name in kfd dri; do
    if [ -e /dev/kfd ]; then device="/dev/$name"; else device=/dev/null; fi
    ln -sfn "$device" "$folder/$name"
done
