#!/bin/bash
# specimen.sh LINK COMMANDS: an end-to-end script of those commands.
# shellcheck source=tests/e2e/lib/e2e.sh
. "$(dirname "$0")/../e2e/lib/e2e.sh"
eval "$2"
