{#- One image for each (toolkit, host compiler). apt.Dockerfile and dnf.Dockerfile fill in `install`. -#}
FROM {{ base }}
LABEL {{ labels }}
USER root
{% if packages %}{% block install %}{% endblock %}{% endif %}
{% for place in copies %}
# A compiler that the distro lacks, or packages of conda-forge's or PyPI's.
COPY ["part{{ loop.index }}", {{ place }}]
{% endfor %}
# Without the image's own user-mode driver, every toolkit is timed on the host's.
RUN rm -rf /usr/local/cuda/compat /usr/local/cuda-*/compat
