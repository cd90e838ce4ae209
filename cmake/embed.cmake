# Writes OUTPUT, a C file that holds each of FILES under the matching one of NAMES.
# The assembler reads the bytes: far quicker than compiling them as numbers.
if(OS STREQUAL windows)
  set(section ".rdata,\\\"dr\\\"")
else()
  set(section ".rodata")
endif()

set(blobs "")
set(rows "")
set(index 0)
foreach(name file IN ZIP_LISTS NAMES FILES)
  file(SIZE ${file} size)
  file(SHA256 ${file} digest) # so that a compiler cache sees each change
  set(symbol asset_${index}_${digest})
  string(APPEND blobs "extern const char ${symbol}[];
__asm__(\".section ${section}\\n.globl ${symbol}\\n${symbol}: .incbin \\\"${file}\\\"\\n.byte 0\\n.text\");\n")
  string(APPEND rows "    { \"${name}\", ${symbol}, ${size} },\n")
  math(EXPR index "${index} + 1")
endforeach()

file(WRITE ${OUTPUT} "#include \"base/asset.h\"
${blobs}
const struct asset asset_table[] = {
${rows}    { NULL, NULL, 0 },
};
")
