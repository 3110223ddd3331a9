#!/bin/sh
# Makes the keys and certificates in this folder, which protect nothing. It needs OpenSSL 3.4 or later.
set -eu
cd "$(dirname "$0")"
rm -rf ./*.pem ./*.key ./*.crl hashed
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
printf '[req]\ndistinguished_name=req\n' > "$scratch/empty.cnf"

curve_key() { openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1"; }

# certificate NAME KEY SUBJECT ISSUER OPTION...; the issuer is "-" for a self-signed one.
certificate() {
    name=$1 key=$2 subject=$3 issuer=$4
    shift 4
    [ "$issuer" = - ] || set -- -CA "$issuer.pem" -CAkey "$scratch/$issuer.key" "$@"
    openssl req -config "$scratch/empty.cnf" -new -x509 -key "$key" -subj "$subject" -out "$name.pem" \
        -not_before 20200101000000Z -not_after 21200101000000Z "$@"
    [ "$key" = "$scratch/$name.key" ] || cp "$key" "$scratch/$name.key"
}

# authority NAME ISSUER OPTION...
authority() {
    name=$1 issuer=$2
    shift 2
    curve_key "$scratch/$name.key"
    certificate "$name" "$scratch/$name.key" "/O=Test  Authority/CN=$name" "$issuer" \
        -addext "basicConstraints=critical,CA:TRUE${PATH_LENGTH:-}" -addext "keyUsage=${USAGE:-keyCertSign,cRLSign}" "$@"
}

# leaf NAME ISSUER OPTION...
leaf() {
    name=$1 issuer=$2
    shift 2
    certificate "$name" leaf.key /CN=leaf "$issuer" \
        -addext "subjectAltName=DNS:localhost,DNS:*.wild.test,DNS:*.test,DNS:p*.part.test,IP:127.0.0.1,IP:::1" "$@"
}

# crl NAME ISSUER ISSUED NEXT REVOKED...
crl() {
    name=$1 issuer=$2 issued=$3 next=$4
    shift 4
    : > "$scratch/index"
    echo 01 > "$scratch/number"
    printf '[ca]\ndefault_ca=ca\ndatabase=%s/index\ncrlnumber=%s/number\ndefault_md=sha256\n' "$scratch" "$scratch" \
        > "$scratch/ca.cnf"
    ca="openssl ca -config $scratch/ca.cnf -cert $issuer.pem -keyfile $scratch/$issuer.key"
    for revoked; do $ca -revoke "$revoked.pem"; done
    $ca -gencrl -crl_lastupdate "$issued" -crl_nextupdate "$next" -out "$name.crl"
}

curve_key leaf.key
openssl genpkey -algorithm RSA -out rsa.key
openssl genpkey -algorithm ED25519 -out ed25519.key
openssl pkcs8 -topk8 -in leaf.key -passout pass:secret -out pkcs8_aes.key
openssl pkcs8 -topk8 -in leaf.key -passout pass:secret -v2 des3 -out pkcs8_des.key
openssl pkcs8 -topk8 -in leaf.key -passout pass:secret -scrypt -scrypt_N 16 -out pkcs8_scrypt.key
openssl ec -in leaf.key -passout pass:secret -aes256 -out traditional_aes.key
openssl ec -in leaf.key -passout pass:secret -des3 -out traditional_des.key

# The impostor has the root's name, and another key.
authority root -
mv root.pem impostor.pem
authority root -
authority middle root
authority expired_root - -not_after 20210101000000Z
authority constrained root -addext "nameConstraints=critical,permitted;DNS:inside.test"
authority constrained_root - -addext "nameConstraints=critical,permitted;DNS:inside.test"
(USAGE=digitalSignature authority unfit root)
(PATH_LENGTH=,pathlen:0 authority short_root -)
authority too_deep short_root

leaf good root
leaf self_signed -
leaf self_signed_ca - -addext basicConstraints=critical,CA:TRUE
leaf self_signed_expired - -not_after 20210101000000Z
leaf expired root -not_after 20210101000000Z
leaf early root -not_before 21190101000000Z
leaf for_clients root -addext extendedKeyUsage=clientAuth
leaf for_servers root -addext extendedKeyUsage=serverAuth
leaf for_crls root -addext keyUsage=cRLSign
leaf unknown_critical root -addext 1.2.3.4=critical,DER:0500
leaf no_key_id root -addext authorityKeyIdentifier=none
leaf marked_ca root -addext basicConstraints=critical,CA:TRUE
for issuer in middle expired_root constrained unfit too_deep; do leaf "under_$issuer" "$issuer"; done
certificate under_leaf leaf.key /CN=localhost good
certificate rsa rsa.key /CN=localhost root
certificate ed25519 ed25519.key /CN=localhost root
certificate common_name leaf.key /CN=localhost root
certificate common_name_constrained leaf.key /CN=outside.test constrained
certificate version1 leaf.key /CN=localhost root -x509v1
certificate version1_constrained leaf.key /CN=outside.test constrained_root -x509v1

crl empty root 20200101000000Z 21200101000000Z
crl revoking root 20210101000000Z 21200101000000Z good middle version1
crl stale root 20200101000000Z 20210101000000Z
crl middle middle 20200101000000Z 21200101000000Z

mkdir hashed
hash=$(openssl x509 -in root.pem -noout -subject_hash)
cp root.pem "hashed/$hash.0"
cp revoking.crl "hashed/$hash.r0"
