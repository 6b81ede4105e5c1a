/* Hands one mail to an SMTP server. */
#pragma once

#include "net/curl.h"

typedef struct {
    const char *url;             /* smtp:// or smtps:// */
    const char *user, *password; /* NULL for no login. */
    bool plain;                  /* Whether smtp:// goes without STARTTLS, which is otherwise required. */
    br_tls tls;
    const char *proxy; /* NULL follows the environment; "" is none. */
    const char *from;
    const char **to;  /* Ended by NULL. */
    br_slice content; /* Headers and body, with CRLF. */
    double timeout;
} br_mail;

/* BR_UNAVAILABLE where another try may help. */
BR_MUST_USE br_status br_smtp_send(const br_mail *mail, br_error *err);
