/* The program of handshake.elf: one TLS 1.3 handshake, in either role. */
#include <wolfssl/ssl.h>

#include "job.h"
#include "net.h"
#include "runtime.h"

static size_t tls_bytes;

static int moved(size_t length) {
    tls_bytes += length;
    return length ? (int)length : WOLFSSL_CBIO_ERR_CONN_CLOSE;
}

static int send_bytes(WOLFSSL *, char *bytes, int length, void *) {
    return moved(net_send(bytes, (size_t)length));
}

static int receive_bytes(WOLFSSL *, char *bytes, int capacity, void *) {
    return moved(net_receive(bytes, (size_t)capacity));
}

static _Noreturn void fail_with(int error) { fail(wolfSSL_ERR_reason_error_string((unsigned long)error)); }

static void check(int result) {
    if (result != WOLFSSL_SUCCESS) fail_with(result);
}

static WOLFSSL_CTX *configure(int is_client) {
    const int der = WOLFSSL_FILETYPE_ASN1;
    int group = (int)job.algorithm;
    WOLFSSL_CTX *context = wolfSSL_CTX_new(is_client ? wolfTLSv1_3_client_method() : wolfTLSv1_3_server_method());
    if (!context) fail("wolfSSL cannot make a context");
    if (is_client || job.mutual) {
        check(wolfSSL_CTX_load_verify_buffer(context, job.authority.bytes, job.authority.length, der));
        wolfSSL_CTX_set_verify(context, WOLFSSL_VERIFY_PEER | WOLFSSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    }
    if (!is_client || job.mutual) {
        check(wolfSSL_CTX_use_certificate_buffer(context, job.certificate.bytes, job.certificate.length, der));
        check(wolfSSL_CTX_use_PrivateKey_buffer(context, job.key.bytes, job.key.length, der));
    }
    check(wolfSSL_CTX_set_cipher_list(context, "TLS13-AES256-GCM-SHA384"));
    check(wolfSSL_CTX_set_groups(context, &group, 1));
    wolfSSL_CTX_SetIOSend(context, send_bytes);
    wolfSSL_CTX_SetIORecv(context, receive_bytes);
    return context;
}

/* A TLS 1.3 client is done before the server has judged its certificate. */
static void await_close(WOLFSSL *session) {
    char data;
    int error = wolfSSL_get_error(session, wolfSSL_read(session, &data, 1));
    if (error != WOLFSSL_ERROR_ZERO_RETURN) fail_with(error);
}

static void close_session(WOLFSSL *session) {
    wolfSSL_shutdown(session);
    net_drain();
}

void program(void) {
    const int is_client = job.task == TASK_CLIENT;
    check(wolfSSL_Init());
    WOLFSSL_CTX *context = configure(is_client);
    if (is_client) net_connect();
    else net_accept();

    meter_start();
    WOLFSSL *session = wolfSSL_new(context);
    if (!session) fail("wolfSSL cannot make a session");
    if (is_client) check(wolfSSL_check_domain_name(session, "server.test"));
    int result = is_client ? wolfSSL_connect_TLSv13(session) : wolfSSL_accept_TLSv13(session);
    uint64_t instructions = meter_stop();
    if (result != WOLFSSL_SUCCESS) fail_with(wolfSSL_get_error(session, result));
    report("instructions", instructions);
    report("tls_bytes", tls_bytes);

    if (is_client) await_close(session);
    else close_session(session);
}
