#!/bin/sh
# Prints the name of a base image for the container tests. Where the default one cannot be had, it builds
# a small Debian with Python from this machine's own package sources, which takes root.
set -eu
official=python:3.12-slim
own=tickgate-test-base:pip

for image in $own $official; do
    if docker image inspect $image >/dev/null 2>&1; then echo $image; exit; fi
done
if timeout 120 docker pull $official >/dev/null 2>&1; then echo $official; exit; fi

echo "$official cannot be pulled; building $own with debootstrap." >&2
command -v debootstrap >/dev/null || { apt-get update && apt-get install -y debootstrap; } >&2
root=$(mktemp -d)
trap 'rm -rf --one-file-system "$root"' EXIT
chmod 755 "$root"
debootstrap --variant=minbase --include=python3,python3-pip,ca-certificates bookworm "$root" >/dev/null
rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/* "$root"/usr/share/doc "$root"/usr/share/locale
# Trust what this machine trusts, in case its packages come through a cache.
bundle=/etc/ssl/certs/ca-certificates.crt
cp $bundle "$root$bundle"
tar -C "$root" -c . | docker import --change "ENV PIP_CERT=$bundle" - $own >/dev/null
echo $own
