/* Qt asks Windows' UISettings for the accent colour, and aborts under Wine 8, which has none.
   This stands in for it. wine.py puts it into its own prefix; it is no part of the product. */
#include <windows.h>

typedef struct { BYTE alpha, red, green, blue; } Colour;
typedef struct { void **methods; } Object;

static HRESULT query(Object *self, const GUID *wanted, Object **out) { *out = self; return S_OK; }
static ULONG count(Object *self) { return 1; }
static HRESULT missing(void) { return E_NOTIMPL; }

static HRESULT colour(Object *self, int kind, Colour *out) {
    static const Colour background = {255, 255, 255, 255}, foreground = {255, 0, 0, 0};
    static const Colour accent = {255, 0, 120, 215};
    *out = kind == 0 ? background : kind == 1 ? foreground : accent;
    return S_OK;
}

/* IUISettings3: the six methods of every object, then GetColorValue. */
static void *settings_methods[] = {query, count, count, missing, missing, missing, colour};
static Object settings = {settings_methods};

static HRESULT activate(Object *self, Object **out) { *out = &settings; return S_OK; }

static void *factory_methods[] = {query, count, count, missing, missing, missing, activate};
static Object factory = {factory_methods};

__declspec(dllexport) HRESULT DllGetActivationFactory(void *name, Object **out) {
    *out = &factory;
    return S_OK;
}
