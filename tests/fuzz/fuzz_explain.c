/* Any bytes are a log, and every finding has a known cause and text that is UTF-8. */
#include "base/text.h"
#include "diagnose/cause.h"
#include "diagnose/explain.h"
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    struct findings findings = { 0 };
    explain_text((const char *)bytes, len, &findings);
    for (size_t i = 0; i < findings.count; i++) {
        char *evidence = strlist_join(&findings.items[i].evidence, "\n");
        if (!cause_exists(findings.items[i].cause) || !text_utf8_valid(evidence, strlen(evidence)))
            abort();
        free(evidence);
    }
    findings_release(&findings);
    return 0;
}
