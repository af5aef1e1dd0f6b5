"""Views decide what to say, as blocks and charts; renderers give those a form. Numbers come from the layers below."""
