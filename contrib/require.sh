#!/bin/sh
# Makes each adapter require the root module at a commit, by default the tip of
# origin/main. Users' builds ignore the adapters' replace lines and fetch this
# version, so it must be a commit that is published and will not be rewritten.
#
# Usage: contrib/require.sh [COMMIT]
set -eu
cd "$(dirname "$0")"

commit=$(git rev-parse --verify "${1:-origin/main}^{commit}")
# Go derives the version from the last release tag, if the commit has one behind it.
if tag=$(git describe --tags --abbrev=0 --match 'v[0-9]*' "$commit" 2>/dev/null); then
	echo "require.sh: $tag is released: use go mod edit -require with a tag instead" >&2
	exit 1
fi
stamp=$(TZ=UTC git show --no-patch --date=format-local:%Y%m%d%H%M%S --format=%cd "$commit")
version=v0.0.0-$stamp-$(echo "$commit" | cut -c1-12)

for module in */go.mod; do
	go mod edit -require="github.com/bobbin/bobbin@$version" "$module"
done
# Pseudo-versions of one second sort by their hash, so a commit made at once could
# count as older than the one that it requires.
sleep 1
echo "$version"
