# shellcheck shell=bash
# Installs what the tests need. Sourced from the top of the repository.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/claude-state-tools

has() { command -v "$1" >/dev/null; }

# Each argument is PROGRAM, or PROGRAM:PACKAGE where the names differ. A path stands for a file.
need() {
    local item missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Acquire::Retries=3)
    for item; do
        has "${item%:*}" || [ -e "${item%:*}" ] || missing+=("${item#*:}")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}" >&2
    if has apt-get; then
        [ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
        "${apt[@]}" update || true # One source that is out of reach need not stop the rest.
        "${apt[@]}" -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "${missing[@]}"
    elif has brew; then
        brew install "${missing[@]}"
    else
        echo "There is no apt-get and no brew: install them by hand." >&2
        return 1
    fi
}

# Installs NAME=VERSION from conda-forge, once, and prints its folder.
forge() {
    local folder=$tools/${1/=/-}
    for _ in 1 2 3; do
        [ -e "$folder/.complete" ] && break
        rm -rf "$folder"
        micromamba create -qy -p "$folder" -c conda-forge "$1" >&2 && touch "$folder/.complete"
    done
    [ -e "$folder/.complete" ] && echo "$folder"
}

# Prints the path of Twilio's OpenAPI description (MIT licence), from Twilio's own package.
twilio_description() {
    local folder=$tools/twilio-8.3.2 file=package/src/services/twilio-api/twilio_api_v2010.json
    if [ ! -e "$folder/$file" ]; then
        mkdir -p "$folder"
        (cd "$folder" && tar -xzf "$(npm pack --silent @twilio/cli-core@8.3.2)" "$file") || return
    fi
    echo "$folder/$file"
}

# What `cargo test` runs.
need_for_tests() {
    need tmux git npm
    if [ "$(uname)" = Linux ]; then
        need ps:procps dbus-daemon:dbus dunst Xvfb:xvfb xdotool bwrap:bubblewrap python3 \
            ssh:openssh-client /usr/sbin/sshd:openssh-server openssl /usr/sbin/exim4:exim4-daemon-light \
            /usr/lib/dovecot/imap:dovecot-imapd /usr/lib/dovecot/lmtp:dovecot-lmtpd \
            /usr/share/fonts/truetype/dejavu/DejaVuSans.ttf:fonts-dejavu-core
    fi
    if ! has ntfy && has micromamba; then
        PATH=$PATH:$(forge ntfy=2.21.0)/bin
    fi
    need ntfy
    TWILIO_OPENAPI=$(twilio_description)
    export TWILIO_OPENAPI
}
