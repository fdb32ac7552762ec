#!/usr/bin/env bash
# Builds libraries from Debian's sources with $CC and $CXX, since Debian's archives are missing or cannot go into a
# shared library. PREFIX gets include, lib and licenses. A package is built again only when its recipe changes.
# Usage: build-dependencies.sh PREFIX GROUP...
set -euo pipefail

declare -A groups=(
    [engine]="zlib libpng1.6 libjpeg-turbo re2 sleef snappy protobuf-c utf8proc farmhash kissfft"
    [command]="jansson libzip libevent nghttp2 rapidjson"
    [on_demand]="giflib libwebp sentencepiece"
)

prefix=$(realpath -m "$1")
export CC=${CC:-cc} CXX=${CXX:-c++}
# Hardened as Debian's own are, since they read files from outside.
flags="-fPIC -ffunction-sections -fdata-sections -fstack-protector-strong -D_FORTIFY_SOURCE=2 -DNDEBUG -w"
hidden=-fvisibility=hidden

# with_cmake FLAGS OPTION...
with_cmake() {
    CFLAGS="$flags $1" CXXFLAGS="$flags $1" cmake -S . -B built -G Ninja -DCMAKE_BUILD_TYPE=None \
        -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_PREFIX_PATH="$prefix" \
        -DCMAKE_SKIP_RPATH=ON -DBUILD_SHARED_LIBS=OFF "${@:2}"
    ninja -C built -j"$(nproc)" ${targets:-install}
}

# archive NAME FLAGS SOURCE... is for a few files whose own build system would take longer than they do.
archive() {
    ${CC} -c $flags $hidden $2 "${@:3}"
    ar rcs "$prefix/lib/lib$1.a" ./*.o
}

# describe MODULE LIBRARY writes the file for pkg-config.
describe() {
    printf '%s\n' "Name: $1" "Description: $1" "Version: 0" "Cflags: -I$prefix/include" "Libs: -L$prefix/lib -l$2" \
        >"$prefix/lib/pkgconfig/$1.pc"
}

build_zlib() {
    CFLAGS="$flags $hidden -O3" ./configure --static --prefix="$prefix"
    make -j"$(nproc)" install
}

build_libpng1.6() {
    with_cmake "-O2 $hidden" -DPNG_SHARED=OFF -DPNG_EXECUTABLES=OFF -DPNG_TESTS=OFF
}

build_libjpeg-turbo() {
    targets=jpeg-static with_cmake "-O2 $hidden" -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF -DREQUIRE_SIMD=ON
    cp built/libjpeg.a "$prefix/lib"
    cp built/jconfig.h jerror.h jmorecfg.h jpeglib.h "$prefix/include"
    describe libjpeg jpeg
}

build_re2() {
    # Its tables are written from the system's Unicode data, as in Debian's build.
    make REBUILD_TABLES=1 re2/unicode_casefold.cc re2/unicode_groups.cc re2/perl_groups.cc
    with_cmake "-O3 $hidden" -DRE2_BUILD_TESTING=OFF
    describe re2 re2
}

build_sleef() {
    with_cmake "-O2 $hidden" -DSLEEF_BUILD_{TESTS,GNUABI_LIBS}=OFF -DSLEEF_DISABLE_{SSL,MPFR,FFTW,OPENMP,SSE4,FMA4,SVE}=ON
}

build_snappy() {
    targets=libsnappy.a with_cmake "-O2 $hidden" -DBUILD_SHARED_LIBS=ON -DSNAPPY_BUILD_{TESTS,BENCHMARKS}=OFF
    cp built/libsnappy.a "$prefix/lib"
    cp snappy-c.h "$prefix/include"
    describe snappy snappy
}

build_protobuf-c() {
    archive protobuf-c -O2 protobuf-c/protobuf-c.c
    install -Dm644 -t "$prefix/include/protobuf-c" protobuf-c/protobuf-c.h
    describe libprotobuf-c protobuf-c
}

build_utf8proc() {
    archive utf8proc "-O2 -DUTF8PROC_STATIC" utf8proc.c
    cp utf8proc.h "$prefix/include"
    describe libutf8proc utf8proc
}

build_farmhash() {
    archive farmhash "-O2 -Isrc" src/farmhash.cc
    cp src/farmhash.h "$prefix/include"
}

build_kissfft() {
    archive kissfft-float -O3 kiss_fft.c
    cp kiss_fft.h "$prefix/include"
    describe kissfft-float kissfft-float
}

build_jansson() {
    with_cmake -O2 -DJANSSON_{BUILD_DOCS,EXAMPLES}=OFF -DJANSSON_WITHOUT_TESTS=ON
}

# NumPy's files are stored or deflated, and never encrypted.
build_libzip() {
    with_cmake -O2 -DENABLE_{COMMONCRYPTO,GNUTLS,MBEDTLS,OPENSSL,BZIP2,LZMA}=OFF -DBUILD_{TOOLS,REGRESS,EXAMPLES,DOC}=OFF
    describe libzip "zip -lz"
}

build_libevent() {
    touch aclocal.m4 configure config.h.in Makefile.in # or Debian's patches would have make run the autotools
    CFLAGS="$flags -O2" ./configure --prefix="$prefix" --disable-{shared,openssl,samples,libevent-regress,dependency-tracking}
    make -j"$(nproc)" install
}

build_nghttp2() {
    with_cmake -O2 -DENABLE_{LIB_ONLY,STATIC_LIB}=ON -DENABLE_{SHARED_LIB,DOC}=OFF
}

build_rapidjson() {
    cp -r include/rapidjson "$prefix/include"
}

build_giflib() {
    make libgif.so CC="$CC" OFLAGS="$flags -O2"
    install -s libgif.so "$prefix/lib/libgif.so.7"
    cp gif_lib.h "$prefix/include"
}

build_libwebp() {
    targets="webp webpdemux" with_cmake -O2 -DBUILD_SHARED_LIBS=ON \
        -DWEBP_BUILD_{ANIM_UTILS,CWEBP,DWEBP,GIF2WEBP,IMG2WEBP,VWEBP,WEBPINFO,LIBWEBPMUX,WEBPMUX,EXTRAS}=OFF
    install -s built/libwebp.so.7 built/libwebpdemux.so.2 "$prefix/lib"
    install -Dm644 -t "$prefix/include/webp" src/webp/*.h
}

build_sentencepiece() {
    targets=sentencepiece with_cmake -O2 -DSPM_ENABLE_TCMALLOC=OFF
    install -s built/src/libsentencepiece.so.0 "$prefix/lib"
}

recipe_of() {
    echo "$CC $CXX $flags ${LDFLAGS:-}"
    declare -f with_cmake archive describe "build_$1"
}

build() (
    echo "Building $1"
    cd "$prefix/sources/$1"
    trap '(($? == 0)) || tail -n 40 ../"$1".log >&3' EXIT
    exec 3>&2 >../"$1".log 2>&1
    "build_$1"
    cp debian/copyright "$prefix/licenses/$1.txt"
    recipe_of "$1" >"$prefix/recipes/$1"
)

mkdir -p "$prefix"/{include,lib/pkgconfig,licenses,recipes}
exec 9>"$prefix/lock" && flock 9
stale=()
for group in "${@:2}"; do
    for package in ${groups[$group]}; do
        cmp -s <(recipe_of "$package") "$prefix/recipes/$package" || stale+=("$package")
    done
done
((${#stale[@]})) || exit 0

rm -rf "$prefix/sources"
"$(dirname "$0")/fetch-sources.sh" "$prefix/sources" "${stale[@]}"
builds=()
for package in "${stale[@]}"; do
    build "$package" &
    builds+=($!)
    [[ $package != zlib ]] || wait $! # libpng and libzip need it
done
failed=0
for job in "${builds[@]}"; do
    wait "$job" || failed=1
done
((failed)) || rm -r "$prefix/sources"
exit $failed
