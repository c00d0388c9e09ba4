# shellcheck shell=bash
# Shared by the scripts beside it.

step() {
    printf '\n== [%d s] %s\n' "$SECONDS" "$*"
    "$@"
}

debian_packages() {
    if ! dpkg --status "$@" &>/dev/null; then
        step apt-get update --quiet --quiet
        DEBIAN_FRONTEND=noninteractive step apt-get install --yes --quiet --quiet \
            --no-install-recommends "$@"
    fi
}
