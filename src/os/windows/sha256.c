#include "os/sha256.h"

#include "os/windows/win.h"
#include <bcrypt.h>
#include <stdio.h>
#include <stdlib.h>

struct sha256 {
    BCRYPT_ALG_HANDLE algorithm;
    BCRYPT_HASH_HANDLE state;
};

struct sha256 *sha256_start(void)
{
    struct sha256 *hash = mem_alloc(1, sizeof *hash);
    if (BCryptOpenAlgorithmProvider(&hash->algorithm, BCRYPT_SHA256_ALGORITHM, NULL, 0) != 0 ||
        BCryptCreateHash(hash->algorithm, &hash->state, NULL, 0, NULL, 0, 0) != 0)
        abort();
    return hash;
}

void sha256_add(struct sha256 *hash, const void *bytes, size_t len)
{
    for (size_t done = 0; done < len; done += GIB)
        BCryptHashData(hash->state, (PUCHAR)bytes + done, (ULONG)MIN_OF(len - done, GIB), 0);
}

void sha256_finish(struct sha256 *hash, char hex[SHA256_HEX_SIZE])
{
    unsigned char digest[32] = { 0 };
    BCryptFinishHash(hash->state, digest, sizeof digest, 0);
    BCryptDestroyHash(hash->state);
    BCryptCloseAlgorithmProvider(hash->algorithm, 0);
    free(hash);
    for (size_t i = 0; i < sizeof digest; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
}
