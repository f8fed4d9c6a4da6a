/* Signatures, by the EVP calls that libssl makes for a CertificateVerify. */
#include <stdlib.h>

#include <openssl/rsa.h>

#include "context.h"
#include "keys.h"
#include "speed.h"
#include "util.h"

struct signer {
    const char *spec;
    EVP_PKEY *key;
    /* As long as what a server signs with a SHA-384 transcript: padding, label, hash. */
    struct __attribute__((packed)) {
        unsigned char fixed[64 + 34 + 48 - sizeof(uint64_t)];
        uint64_t counter;
    } message;
    unsigned char *signature;
    size_t length, longest;
};

typedef int start_function(EVP_MD_CTX *, EVP_PKEY_CTX **, const EVP_MD *, ENGINE *, EVP_PKEY *);

/* The hash of the key's scheme in TLS 1.3, or NULL for schemes that sign the message itself. */
static const EVP_MD *digest_for(EVP_PKEY *key)
{
    int bits = EVP_PKEY_bits(key);
    switch (EVP_PKEY_base_id(key)) {
    case EVP_PKEY_RSA:
        return EVP_sha256();
    case EVP_PKEY_EC:
        return bits > 384 ? EVP_sha512() : bits > 256 ? EVP_sha384() : EVP_sha256();
    default:
        return NULL;
    }
}

static EVP_MD_CTX *start(start_function *init, EVP_PKEY *key)
{
    EVP_PKEY_CTX *settings;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    if (!context || init(context, &settings, digest_for(key), NULL, key) <= 0)
        fail("this key is not for signatures");
    if (EVP_PKEY_base_id(key) == EVP_PKEY_RSA &&
        (EVP_PKEY_CTX_set_rsa_padding(settings, RSA_PKCS1_PSS_PADDING) <= 0 ||
         EVP_PKEY_CTX_set_rsa_pss_saltlen(settings, RSA_PSS_SALTLEN_DIGEST) <= 0))
        fail("cannot use RSA-PSS");
    return context;
}

static void make_key(void *state)
{
    struct signer *signer = state;
    EVP_PKEY_free(signer->key);
    signer->key = generate_key(signer->spec);
}

static void sign(void *state)
{
    struct signer *signer = state;
    /* A deterministic scheme would repeat the same rejections for the same message. */
    signer->message.counter++;
    signer->length = (size_t)EVP_PKEY_size(signer->key);
    EVP_MD_CTX *context = start(EVP_DigestSignInit, signer->key);
    if (EVP_DigestSign(context, signer->signature, &signer->length, (unsigned char *)&signer->message,
                       sizeof signer->message) <= 0)
        fail("cannot sign");
    EVP_MD_CTX_free(context);
    if (signer->length > signer->longest)
        signer->longest = signer->length;
}

static void verify(void *state)
{
    struct signer *signer = state;
    EVP_MD_CTX *context = start(EVP_DigestVerifyInit, signer->key);
    if (EVP_DigestVerify(context, signer->signature, signer->length, (unsigned char *)&signer->message,
                         sizeof signer->message) != 1)
        fail("a good signature was refused");
    EVP_MD_CTX_free(context);
}

/* The key as a certificate carries it, without the identifier of its algorithm. */
static size_t public_key_bytes(EVP_PKEY *key)
{
    X509_PUBKEY *encoded = NULL;
    const unsigned char *bits;
    int length;
    if (!X509_PUBKEY_set(&encoded, key) || !X509_PUBKEY_get0_param(NULL, &bits, &length, NULL, encoded))
        fail("cannot encode the public key");
    X509_PUBKEY_free(encoded);
    return (size_t)length;
}

void time_signature(const struct options *options)
{
    struct signer signer = {.spec = options->sig};
    if (options->key)
        signer.key = read_key(options->key);
    else if (spec_has_type(options->sig, "RSA")) /* one key can take minutes */
        time_without_warm_up("keygen", make_key, &signer, options->seconds);
    else
        time_operation("keygen", make_key, &signer, options->seconds);
    signer.signature = resize(NULL, (size_t)EVP_PKEY_size(signer.key));
    time_operation("sign", sign, &signer, options->seconds);
    time_operation("verify", verify, &signer, options->seconds);
    print_sizes(public_key_bytes(signer.key), signer.longest);
    free(signer.signature);
    EVP_PKEY_free(signer.key);
}
