#!/usr/bin/env bash
# Writes src/codec/tables.rs from the system's iconv.
set -euo pipefail
cd "$(dirname "$0")"
pages=(037 273 277 278 280 284 285 297 500 871 1047 {1140..1149})
{
    echo "//! The character of each byte in each EBCDIC code page. Made by generate-code-pages.sh: do not edit."
    echo
    echo "#[rustfmt::skip]"
    echo "pub const EBCDIC: [(u16, [u16; 256]); ${#pages[@]}] = ["
    for page in "${pages[@]}"; do
        echo "    ($((10#$page)), ["
        printf '%b' "$(printf '\\x%02x' {0..255})" | iconv -f "IBM$page" -t UTF-16BE |
            od -An -v -tu2 --endian=big -w32 | sed -E 's/ +([0-9]+)/ \1,/g; s/^/       /'
        echo "    ]),"
    done
    echo "];"
} > src/codec/tables.rs
