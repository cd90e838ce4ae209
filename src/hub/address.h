/* address.h: what a name or a pasted address says about where a model is. Pure. */
#ifndef GFXRUN_HUB_ADDRESS_H
#define GFXRUN_HUB_ADDRESS_H
#include "base/err.h"

#define ADDRESS_MAX_BYTES 8192

enum address_kind { ADDRESS_HUGGING_FACE, ADDRESS_OLLAMA, ADDRESS_FILE };

struct address {
    enum address_kind kind;
    char *repo;     /* "owner/repo"; for Ollama "library/name" */
    char *tag;      /* a quantization, or Ollama's tag; may be NULL */
    char *revision; /* as it stands in an address; NULL means main */
    char *file;     /* a file or folder in the repo; may be NULL */
    char *url;      /* ADDRESS_FILE only */
    bool ambiguous; /* a bare owner/name, which Ollama's registry may have if Hugging Face does not */
};

/* `mirror` is another address of Hugging Face, and may be NULL. Release address either way. */
bool address_parse(struct address *address, const char *text, const char *mirror, struct err *err);
/* The name that the model is stored under, given its tag (may be NULL). */
char *address_name(const struct address *address, const char *tag);
/* For people and for telling two models apart; it has no password and no query. */
char *address_source(const struct address *address);
void address_release(struct address *address);
#endif
