// What firefox.rs has Firefox do. It runs with the rights of the browser itself.

const SIGNATURES = {
  "ECDSA-P256-SHA256": 0x403,
  "ECDSA-P384-SHA384": 0x503,
  "ECDSA-P521-SHA512": 0x603,
  "RSA-PSS-SHA256": 0x804,
  "RSA-PSS-SHA384": 0x805,
  "RSA-PSS-SHA512": 0x806,
};

async function prepare(roots) {
  // What it sets for any remote control: no updates, telemetry or other chores.
  const module = "chrome://remote/content/shared/RecommendedPreferences.sys.mjs";
  ChromeUtils.importESModule(module).RecommendedPreferences.applyPreferences();
  // The debugger may answer before the window has loaded its scripts.
  while (typeof gBrowserInit == "undefined") await new Promise(wake => setTimeout(wake, 10));
  await gBrowserInit.idleTasksFinished.promise;
  const store = Cc["@mozilla.org/security/x509certdb;1"].getService(Ci.nsIX509CertDB);
  roots.forEach(root => store.addCertFromBase64(root, "C,,"));
}

function reset(keepTickets) {
  Services.obs.notifyObservers(null, "net:cancel-all-connections");
  // After one failure, it would not try HTTP/3 again.
  Services.obs.notifyObservers(null, "network:reset-http3-excluded-list");
  if (!keepTickets) {
    Cc["@mozilla.org/psm;1"].getService(Ci.nsINSSComponent).clearSSLExternalAndInternalSessionCache();
    // Its verifier remembers signatures. A change of this setting, which is otherwise unused, makes a new one.
    const setting = "security.OCSP.timeoutMilliseconds.soft";
    Services.prefs.setIntPref(setting, Services.prefs.getIntPref(setting) ^ 1);
  }
}

function visit(uri, timeout) {
  const { NetUtil } = ChromeUtils.importESModule("resource://gre/modules/NetUtil.sys.mjs");
  const channel = NetUtil.newChannel({ uri, loadUsingSystemPrincipal: true });
  channel.QueryInterface(Ci.nsIHttpChannel).QueryInterface(Ci.nsITimedChannel);
  channel.loadFlags |= Ci.nsIRequest.INHIBIT_CACHING | Ci.nsIRequest.LOAD_BYPASS_CACHE;
  channel.redirectionLimit = 0;
  const timer = setTimeout(() => channel.cancel(Cr.NS_ERROR_NET_TIMEOUT), timeout);
  const since = time => (time && channel.connectStartTime ? 1000 * (time - channel.connectStartTime) : null);
  const seen = { bytes: 0 };
  return new Promise(resolve =>
    channel.asyncOpen({
      onStartRequest() {},
      onDataAvailable(_request, stream, _offset, count) {
        seen.bytes += NetUtil.readInputStream(stream, count).byteLength;
      },
      onStopRequest(_request, result) {
        clearTimeout(timer);
        if (result) {
          seen.error = channel.securityInfo?.errorCodeString || ChromeUtils.getXPCOMErrorName(result);
        }
        try {
          seen.status = channel.responseStatus;
          seen.protocol = channel.protocolVersion;
          const tls = channel.securityInfo;
          seen.version = `TLS 1.${tls.protocolVersion - 1}`;
          seen.group = tls.keaGroupName;
          seen.cipher = tls.cipherName;
          seen.signature = SIGNATURES[tls.signatureSchemeName];
          seen.client_ns = since(channel.connectEndTime);
          seen.ttfb_ns = since(channel.responseStartTime);
          seen.ttlb_ns = since(channel.responseEndTime);
        } catch {
          // There was no response.
        }
        resolve(seen);
      },
    })
  );
}
