from jingu.api.http import router

routes = router("Installation")
