#!/bin/sh
# Makes the image named $1 by unpacking Debian's packages, less the compilers and other parts that nothing here loads.
set -eu
exec 9>"/tmp/perdure-test-image-$(id -u).lock"
flock 9
podman image exists "$1" && exit

WANTED="base-files bash dash coreutils findutils grep sed util-linux python3-pandas python3-matplotlib python3-flask"
UNUSED='-dev|^(gcc|g\+\+|cpp|binutils|dpkg|debconf|perl|blt|tk|unicode-data|fonts-lyx)|^lib(binutils|ctf|gprofng|isl|mpfr|mpc|cc1|[almtu]*b?san|itm|js-|icu|xml|xslt|tcl|tk|openblas|db5|systemd|python3\.[0-9]+$)|^python3-(scipy|sympy|mpmath|pythran|fonttools|ufolib2|lxml|tk|fs|lib2to3|pil\.imagetk)$'

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
apt-get install --simulate --no-install-recommends -o Dir::State::status=/dev/null $WANTED libblas3 liblapack3 |
  awk '/^Inst/ { print $2 }' | grep -Ev -e "$UNUSED" | xargs apt-get download -qq

mkdir -p root/usr/bin root/usr/sbin root/usr/lib root/usr/lib64
for name in bin sbin lib lib64; do ln -s usr/$name root/$name; done
for package in *.deb; do
  dpkg-deb --fsys-tarfile "$package" |
    tar -x -C root --keep-directory-symlink --exclude=./usr/share/doc --exclude=./usr/share/man \
      --exclude=./usr/share/locale --exclude='./usr/lib/python3/dist-packages/*/tests'
done
# What the packages' own scripts would have done.
for library in root/usr/lib/*/blas/*.so.3 root/usr/lib/*/lapack/*.so.3; do ln -sr "$library" "${library%/*/*}"; done
echo 'root:x:0:0:root:/root:/bin/bash' >root/etc/passwd
# Compiles these modules and lists the fonts once, and not in each container.
podman run --rm --network=none --rootfs "$work/root" /usr/bin/python3 -c \
  'import io, flask, pandas; pandas.Series([1]).plot().figure.savefig(io.BytesIO())' 9>&-

tar -cf root.tar -C root .
podman import --quiet --change 'ENV PATH=/usr/local/bin:/usr/bin:/usr/sbin' root.tar "$1"
