# shellcheck shell=bash
# Python environments in the cache. Source common.sh first.

# fill_venv DIR REQUIREMENTS...: each file is installed once for as long as it stays the same.
fill_venv() {
    local venv=$1 file stamp
    shift
    if [ ! -x "$venv/bin/pip" ]; then
        python3 -c 'import ensurepip' 2>/dev/null || need /no/probe=python3-venv
        logged "$venv.log" python3 -m venv --clear "$venv"
    fi
    for file in "$@"; do
        stamp=$venv/installed-$(basename "$file" .txt)
        cmp -s "$file" "$stamp" && continue
        say "Installing ${file#"$ROOT"/}"
        logged "$venv.log" "$venv/bin/pip" install --no-compile -r "$file"
        cp "$file" "$stamp"
    done
}

# use_venv NAME REQUIREMENTS...: put that environment first on PATH.
use_venv() {
    need python3
    local name=venv-$1
    shift
    locked "$name" fill_venv "$CACHE/$name" "$@"
    PATH=$CACHE/$name/bin:$PATH
}
